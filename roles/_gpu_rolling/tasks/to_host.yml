---
- name: Send the operator's driver and toolkit away
  ansible.builtin.import_tasks: move_labels.yml
  vars:
    __gpu_rolling_move_state: out

- name: Start from a host without them
  when: not ansible_check_mode
  block:
    - name: Check the Node before the reboot
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _confirm

    # A driver pod that cannot unload its modules leaves them, and its root file system, behind.
    - name: Reboot
      gpufleet.nvidia._reboot:
        reboot_timeout: "{{ __gpu_plan_settings.gpu.reboot_timeout }}"
        msg: Rebooting to leave the GPU Operator's driver
      become: true

    - name: Plan the host's driver
      ansible.builtin.import_tasks: move_plan.yml
      vars:
        __gpu_rolling_move_stage: host
