---
- name: Settle a host driver that was put back after the cluster's change
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_driver
    tasks_from: _settle
  when: __gpu_rolling_pass == 'late'

- name: Delete the move's record
  ansible.builtin.import_tasks: move_labels.yml
  vars:
    __gpu_rolling_move_state: ended
