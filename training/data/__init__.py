"""From a config file to a `Dataset`."""
