"""Kubernetes objects from a file, in place of a cluster."""
