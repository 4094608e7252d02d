---
# Plans the parts in __gpu_plan_scope. The other roles act on __gpu_plan_node and __gpu_plan_fleet.
- name: Check the settings
  gpufleet.nvidia._settings:
  register: __gpu_plan_settings

- name: Plan
  vars:
    __gpu_plan_all_settings: "{{ ansible_play_batch | map('extract', hostvars, '__gpu_plan_settings') | list }}"
    __gpu_plan_all_nodes: >-
      {{ ansible_play_batch | map('extract', hostvars, '__gpu_plan_node')
         | selectattr('plan', 'defined') | map(attribute='plan') | list }}
  block:
    - name: Read the cluster
      gpufleet.nvidia._cluster_survey:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        name: "{{ __gpu_plan_settings.gpu.operator_release }}"
        namespace: "{{ __gpu_plan_settings.gpu.operator_namespace }}"
        plugin_name: "{{ __gpu_plan_settings.gpu.device_plugin_release }}"
        plugin_namespace: "{{ __gpu_plan_settings.gpu.device_plugin_namespace }}"
        binary_path: "{{ __gpu_plan_settings.gpu.helm_binary if 'cluster' in __gpu_plan_scope else omit }}"
        network: "{{ __gpu_plan_all_settings | selectattr('gpu.network.proxy') | list != [] }}"
      when:
        - __gpu_plan_scope | intersect(['cluster', 'verify', 'talos', 'okd']) != []
        - __gpu_plan_all_settings | selectattr('blockers') | list == []
        - __gpu_plan_all_settings | selectattr('gpu.cluster_enabled') | list != []
        - not __gpu_plan_settings.gpu.plan_nodes_file
      register: __gpu_plan_survey
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars: &on_the_controller
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Read and plan each host
      gpufleet.nvidia._plan_node:
        scope: "{{ __gpu_plan_scope }}"
        going_back: "{{ 'rollback' if __gpu_plan_rollback is defined else '' }}"
      become: true
      when: __gpu_plan_settings.blockers == [] and not __gpu_plan_settings.gpu.plan_nodes_file
      register: __gpu_plan_node

    - name: Render the chart, check its images and show the plan
      gpufleet.nvidia._plan_fleet:
        scope: "{{ __gpu_plan_scope }}"
        will_apply: "{{ __gpu_plan_will_apply is defined }}"
        rollback: "{{ __gpu_plan_rollback is defined }}"
        settings: "{{ __gpu_plan_all_settings }}"
        nodes: "{{ __gpu_plan_all_nodes }}"
        survey: "{{ __gpu_plan_survey }}"
      register: __gpu_plan_fleet
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars: *on_the_controller

    # Ansible drops the stats of a task that fails.
    - name: Stop at the plan's blockers
      ansible.builtin.fail:
        msg: "{{ __gpu_plan_fleet.refusal }}"
      when: __gpu_plan_fleet.refusal is defined
      run_once: true  # noqa: run-once[task]
