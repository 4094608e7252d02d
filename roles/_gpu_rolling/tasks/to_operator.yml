---
# A node that comes from the host's driver is opted out already, and only gets the record.
- name: Keep the operator's driver and toolkit away
  ansible.builtin.import_tasks: move_labels.yml
  vars:
    __gpu_rolling_move_state: out

- name: Clear the host
  when: not ansible_check_mode
  block:
    - name: Plan the removal
      ansible.builtin.import_tasks: move_plan.yml
      vars:
        __gpu_rolling_move_stage: removal

    - name: Remove our runtime settings, toolkit and driver, and reboot
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_remove
        tasks_from: _host
      vars:
        __gpu_remove_work: "{{ __gpu_rolling_move.plan.work.removal }}"

    - name: Plan the host for the operator's driver
      ansible.builtin.import_tasks: move_plan.yml
      vars:
        __gpu_rolling_move_stage: operator

    - name: Keep nouveau out
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_driver
        rolespec_validate: false

# First, as the driver's pod pauses the same labels and waits for their pods to end. To resume them then would stall it.
- name: Let the operator's other pods return
  ansible.builtin.import_tasks: service.yml
  vars:
    __gpu_rolling_state: resume

- name: Let the operator's driver and toolkit come
  ansible.builtin.import_tasks: move_labels.yml
  vars:
    __gpu_rolling_move_state: in
