"""Turns a query into a list. It knows neither HTTP nor the profile store."""
