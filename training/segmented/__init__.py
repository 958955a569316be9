"""Trains `segmented` (Sahebi and Walker 2014)."""
