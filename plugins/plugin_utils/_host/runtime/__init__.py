"""The container runtime's nvidia handler, and CDI."""
