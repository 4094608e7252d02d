"""Decisions about what is installed in the cluster."""
