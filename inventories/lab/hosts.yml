---
# The lab's hosts exist only inside its sandbox: see `make demo` and `make lab`.
gpu_nodes:
  hosts:
    gpu-1:
    gpu-2:
