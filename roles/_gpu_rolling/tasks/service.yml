---
- name: Bring the Node's service to the state {{ __gpu_rolling_state }}
  gpufleet.nvidia._node_service:
    state: "{{ __gpu_rolling_state }}"
    order: "{{ __gpu_rolling_order }}"
    target: "{{ __gpu_rolling_turn.target }}"
    limit: "{{ __gpu_plan_fleet.batch_size }}"
    fleet: "{{ __gpu_plan_fleet.rollout.fleet }}"
    run: "{{ __gpu_plan_fleet.run }}"
    failed: "{{ __gpu_rolling_failure is defined }}"
    reason: "{{ __gpu_rolling_failure.reason | default('') }}"
  register: __gpu_rolling_service
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: __gpu_rolling_turn.order is not none
