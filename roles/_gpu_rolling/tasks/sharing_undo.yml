---
- name: Put the earlier MIG profile back
  ansible.builtin.import_tasks: sharing.yml
  vars:
    __gpu_rolling_mig_profile: "{{ __gpu_rolling_hook.previous }}"
