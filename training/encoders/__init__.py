"""Gets a sentence encoder ready, and runs it over a catalog."""
