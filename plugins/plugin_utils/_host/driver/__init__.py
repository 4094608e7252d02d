"""The kernel driver, from packages."""
