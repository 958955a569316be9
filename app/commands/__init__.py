"""The commands that need only a built bundle."""
