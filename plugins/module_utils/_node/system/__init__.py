"""The machine: its OS, kernels, PCI bus and CRI sockets."""
