---
- name: Check the settings
  gpufleet.nvidia._settings:
  register: __gpu_plan_settings  # noqa: var-naming[no-role-prefix]

- name: Plan the removal
  vars:
    __gpu_remove_all_settings: "{{ ansible_play_batch | map('extract', hostvars, '__gpu_plan_settings') | list }}"
  block:
    - name: Read the cluster
      gpufleet.nvidia._cluster_survey:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        name: "{{ __gpu_plan_settings.gpu.operator_release }}"
        namespace: "{{ __gpu_plan_settings.gpu.operator_namespace }}"
        plugin_name: "{{ __gpu_plan_settings.gpu.device_plugin_release }}"
        plugin_namespace: "{{ __gpu_plan_settings.gpu.device_plugin_namespace }}"
      when:
        - __gpu_remove_all_settings | selectattr('blockers') | list == []
        - __gpu_remove_all_settings | selectattr('gpu.cluster_enabled') | list != []
        - not __gpu_plan_settings.gpu.plan_nodes_file
      register: __gpu_remove_survey
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars: &on_the_controller
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    # Without the cluster's word, Talos and OKD nodes cannot be told from the others.
    - name: Read and plan each host
      gpufleet.nvidia._removal_node:
        cluster: "{{ __gpu_remove_survey.cluster | default({}, true) }}"
      become: true
      when:
        - __gpu_remove_all_settings | selectattr('blockers') | list == []
        - __gpu_remove_survey.problems | default([]) == []
        - not __gpu_plan_settings.gpu.plan_nodes_file
      register: __gpu_remove_node

    - name: Show the plan, and require its confirmation
      gpufleet.nvidia._removal_fleet:
        settings: "{{ __gpu_remove_all_settings }}"
        nodes: >-
          {{ ansible_play_batch | map('extract', hostvars, '__gpu_remove_node')
             | selectattr('plan', 'defined') | map(attribute='plan') | list }}
        survey: "{{ __gpu_remove_survey }}"
      register: __gpu_remove_plan
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars: *on_the_controller
