"""Serves `segmented`: one logistic regression, with offsets for each segment of users."""
