---
- name: Install versions that are not the newest
  hosts: all
  gather_facts: false
  vars:
    gpu_driver_version: 580.126.20
    gpu_toolkit_version: 1.19.1
  roles:
    - gpufleet.nvidia.gpu_driver
    - gpufleet.nvidia.gpu_toolkit
