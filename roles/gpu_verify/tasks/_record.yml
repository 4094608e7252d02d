---
- name: Record the GPUs on the host
  gpufleet.nvidia._node_files:
    folders: "{{ __gpu_plan_node.plan.gpu_count.host_record.folders }}"
    files: "{{ __gpu_plan_node.plan.gpu_count.host_record.files }}"
  become: true
  when: __gpu_plan_node.plan.gpu_count.host_record | default(none) is not none

- name: Record the GPUs on the Nodes
  gpufleet.nvidia._cluster_gpus:
    kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
    context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
    records: "{{ __gpu_plan_fleet.gpu_records.nodes }}"
  when: __gpu_plan_fleet.gpu_records.nodes != {}
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
