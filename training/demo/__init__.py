"""The demo: well-known works with model-written descriptions, and synthetic users."""
