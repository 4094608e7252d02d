---
- name: Mark the Node, for the operator's driver and toolkit, as {{ __gpu_rolling_move_state }}
  gpufleet.nvidia._node_move:
    kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
    context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
    name: "{{ __gpu_plan_node.plan.node }}"
    state: "{{ __gpu_rolling_move_state }}"
    labels: "{{ __gpu_rolling_hook.labels }}"
    record: "{{ __gpu_rolling_hook.record }}"
    timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
