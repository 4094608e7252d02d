"""The proxy and the private CAs of a node's runtime."""
