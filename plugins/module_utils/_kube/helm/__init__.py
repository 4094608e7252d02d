"""Charts and releases."""
