---
platforms:
  - name: gpu-1
    groups: [gpu_nodes]
  - name: gpu-2
    groups: [gpu_nodes]
scenario:
  test_sequence: [prepare, check, converge, idempotence, verify, cleanup]
