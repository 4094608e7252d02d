"""Whether GPUs and RDMA ports are healthy, from nvidia-smi, the kernel and the burn-in's programs."""
