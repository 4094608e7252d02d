---
- name: Make sure that the Node is {{ __gpu_plan_gate }}
  gpufleet.nvidia._node_gate:
    kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
    context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
    name: "{{ __gpu_plan_node.plan.node }}"
    state: "{{ __gpu_plan_gate }}"
    boot_id: "{{ __gpu_plan_boot_id | default(omit, true) }}"
    timeout: "{{ __gpu_plan_settings.gpu.reboot_timeout }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when:
    - __gpu_plan_node.plan.node is not none and not ansible_check_mode
    - __gpu_plan_gate != 'idle' or __gpu_plan_turn is not defined

- name: In a turn, check more than that
  ansible.builtin.import_tasks: _confirm.yml
  when: __gpu_plan_gate == 'idle'
