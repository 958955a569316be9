"""Learns how to combine the signals."""
