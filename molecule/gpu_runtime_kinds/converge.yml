---
- name: Run the role alone
  hosts: all
  gather_facts: false
  roles:
    - role: gpufleet.nvidia.gpu_runtime
      vars:
        gpu_max_unavailable: 100%
