---
- name: Bring the Node's service to the state {{ __gpu_remove_state }}
  gpufleet.nvidia._node_service:
    state: "{{ __gpu_remove_state }}"
    order: "{{ __gpu_remove_turn.order }}"
    target: removal
    limit: "{{ __gpu_remove_plan.limit }}"
    fleet: "{{ __gpu_remove_plan.fleet }}"
    run: "{{ __gpu_remove_plan.run }}"
    failed: "{{ __gpu_remove_outcome.reason != '' }}"
    reason: "{{ __gpu_remove_outcome.reason }}"
  register: __gpu_remove_service
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: __gpu_remove_turn.order is not none and not ansible_check_mode
