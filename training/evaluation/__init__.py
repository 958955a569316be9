"""Measures quality on held-out rows, through the engine that serves."""
