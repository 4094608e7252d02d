"""The connection to the API server, and its errors."""
