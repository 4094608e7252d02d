---
- name: Change the cluster, and wait for its pools
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  block:
    - name: Apply the objects that {{ __gpu_okd_stage.name }}
      gpufleet.nvidia._okd_apply:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        objects: "{{ __gpu_okd_stage.objects }}"
        idle_nodes: "{{ __gpu_okd_stage.idle_nodes }}"
      when: __gpu_okd_stage.objects != []

    - name: Wait for the cluster to {{ __gpu_okd_stage.name }}
      gpufleet.nvidia._okd_wait:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        goal: "{{ __gpu_okd_stage.goal }}"
        timeout: "{{ __gpu_plan_settings.gpu.okd.timeout }}"
      when: __gpu_okd_stage.goal is not none and not ansible_check_mode
