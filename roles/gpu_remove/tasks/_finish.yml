---
- name: Finish in the cluster, and sum up
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __gpu_remove_is_through: >-
      {{ __gpu_remove_plan.hosts | map('extract', hostvars) | selectattr('__gpu_remove_outcome', 'defined')
         | selectattr('__gpu_remove_outcome.state', 'eq', 'removed') | list | length
         == __gpu_remove_plan.hosts | length }}
  block:
    - name: Remove the release, and what was made for it
      gpufleet.nvidia._cluster_remove:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        releases: "{{ __gpu_remove_plan.releases }}"
        binary_path: "{{ __gpu_plan_settings.gpu.helm_binary }}"
        timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
      register: __gpu_remove_cluster
      when: __gpu_remove_is_through | bool and __gpu_remove_plan.cluster_steps != []

    - name: Delete the record of the Nodes' GPUs
      gpufleet.nvidia._cluster_gpus:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        records: "{{ __gpu_remove_plan.gpu_records }}"
      when: __gpu_remove_is_through | bool and __gpu_remove_plan.gpu_records != {} and __gpu_plan_settings.gpu.remove.confirm

    - name: Delete the Leases that no run holds
      gpufleet.nvidia._node_service:
        state: forget
      when: __gpu_remove_is_through | bool and __gpu_remove_plan.forgets_runs and __gpu_plan_settings.gpu.remove.confirm
  always:
    - name: Sum up
      gpufleet.nvidia._removal_summary:
        plan: "{{ __gpu_remove_plan }}"
        cluster: "{{ __gpu_remove_cluster }}"
