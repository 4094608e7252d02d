---
- name: Read the host again, and plan the move's stage {{ __gpu_rolling_move_stage }}
  gpufleet.nvidia._plan_node:
    scope: [driver, toolkit, runtime]
    going_back: ""
    move: "{{ __gpu_rolling_hook.record }}"
    move_stage: "{{ __gpu_rolling_move_stage }}"
  become: true
  register: __gpu_rolling_move

- name: Stop at that plan's blockers
  ansible.builtin.fail:
    msg: "{% for found in __gpu_rolling_move.plan.blockers %}{{ found.message }} {{ found.fix }} {% endfor %}"
  when: __gpu_rolling_move.plan.blockers != []

- name: Go on with that plan
  ansible.builtin.set_fact:
    __gpu_plan_node: "{{ __gpu_rolling_move }}"
  when: __gpu_rolling_move_stage != 'removal'
