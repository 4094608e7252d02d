---
- name: Start the lab
  ansible.builtin.import_playbook: ../shared/start_lab.yml

- name: Provision the host
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.nvidia.gpu_driver
    - gpufleet.nvidia.gpu_toolkit
    - gpufleet.nvidia.gpu_runtime
