---
- name: Verify, unless check mode has left steps undone
  when: not (ansible_check_mode and __gpu_plan_fleet.has_steps)
  block:
    - name: Check each host's driver and runtime
      gpufleet.nvidia._verify_node:
        plan: "{{ __gpu_plan_node.plan }}"
        runtime: true
      become: true
      when: __gpu_plan_fleet.has_steps or not __gpu_plan_node.is_verified
      register: __gpu_verify_host

    - name: Wait for the GPUs to be allocatable, and run a CUDA sample on each node
      gpufleet.nvidia._cluster_verify:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        name: "{{ __gpu_plan_fleet.release.name }}"
        namespace: "{{ __gpu_plan_fleet.release.namespace }}"
        standalone: "{{ __gpu_plan_fleet.component == 'device-plugin' }}"
        nodes: "{{ __gpu_verify_joined | items2dict(key_name='node', value_name='allocatable') }}"
        image: "{{ __gpu_plan_settings.gpu.verify_image }}"
        timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
        after_change: "{{ __gpu_plan_fleet.release_differs }}"
        planned_images: "{{ __gpu_plan_fleet.planned_images or omit }}"
        strict_images: "{{ __gpu_plan_settings.gpu.image_check == 'strict' }}"
      when: __gpu_verify_joined != []
      register: __gpu_verify_cluster
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        # A host that failed above is not waited for, also where a rescue keeps it in the play.
        __gpu_verify_joined: >-
          {{ ansible_play_batch | map('extract', hostvars) | selectattr('__gpu_verify_host', 'succeeded')
             | map(attribute='__gpu_plan_node.plan') | selectattr('node') | list }}

    - name: Count the GPUs of the nodes that show them only through the cluster
      gpufleet.nvidia._cluster_gpus:
        kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
        context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
        recount: "{{ __gpu_plan_fleet.gpu_records.recount }}"
      # verify.yml writes nothing, and in check mode a confirmed count has not been recorded.
      when: __gpu_plan_is_current is defined and not ansible_check_mode and __gpu_plan_fleet.gpu_records.recount != []
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Show the result
      gpufleet.nvidia._show:
        lines: "{{ __gpu_verify_cluster.lines }}"
      when: __gpu_verify_cluster.lines is defined
      run_once: true  # noqa: run-once[task]
