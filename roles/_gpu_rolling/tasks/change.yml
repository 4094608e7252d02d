---
- name: Drain the node
  ansible.builtin.import_tasks: service.yml
  vars:
    __gpu_rolling_state: out

- name: Note that the change begins
  ansible.builtin.set_fact:
    __gpu_rolling_begun: "{{ __gpu_rolling_pass }}"

- name: Change the node
  vars:
    __gpu_plan_turn: {order: "{{ __gpu_rolling_order }}", run: "{{ __gpu_plan_fleet.run }}"}
  block:
    - name: Carry out the hook's steps
      ansible.builtin.include_tasks: "{{ __gpu_rolling_hook.kind }}.yml"
      when: __gpu_rolling_hook != {}

    - name: Carry out the host's steps
      ansible.builtin.include_tasks: host.yml
      when: __gpu_rolling_pass == 'early'

    - name: Prove that the node works
      ansible.builtin.include_tasks: prove.yml
      vars:
        __gpu_rolling_is_proven: "{{ __gpu_rolling_turn.is_proven or __gpu_rolling_goes_deeper | bool }}"
        __gpu_rolling_owed: "{{ __gpu_rolling_turn.owed }}"
      when: not ansible_check_mode
  rescue:
    - name: Go back
      ansible.builtin.include_tasks: retreat.yml
