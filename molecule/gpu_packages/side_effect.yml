---
- name: Change to the next branch, which renames the packages on Ubuntu and SUSE
  hosts: all
  gather_facts: false
  vars:
    gpu_max_unavailable: 100%
    gpu_driver_branch: "595"
    gpu_toolkit_version: 1.20.0
  roles:
    - gpufleet.nvidia.gpu_driver
    - gpufleet.nvidia.gpu_toolkit
