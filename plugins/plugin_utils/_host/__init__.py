"""Decisions about one host, with a folder for each concern."""
