"""Writes a learned model as a bundle."""
