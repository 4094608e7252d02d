---
- name: Run the role alone
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.nvidia.gpu_toolkit
