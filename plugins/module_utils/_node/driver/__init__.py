"""Build, swap and start the NVIDIA driver on a node."""
