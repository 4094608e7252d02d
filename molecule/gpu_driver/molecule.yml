---
platforms:
  - name: gpu-2
    groups: [gpu_nodes]
  - name: gpu-3
    groups: [gpu_nodes]
  - name: image-build
    groups: [gpu_nodes]
