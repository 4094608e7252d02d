---
- name: Verify, unless check mode has left steps undone
  when: not (ansible_check_mode and __gpu_plan_fleet.has_steps)
  block:
    - name: Check each host's driver and runtime
      gpufleet.nvidia._apply: {stage: verify_host}
      become: true
      when: __gpu_plan_fleet.has_steps or not __gpu_plan_node.is_verified
      register: __gpu_verify_host
      # Ansible would start a process for each host, only to skip it.
      run_once: "{{ __gpu_plan_fleet.are_hosts_verified }}"  # noqa: run-once[task]

    - name: Wait for the GPUs to be allocatable, and run a CUDA sample on each node
      gpufleet.nvidia._apply:
        stage: verify_cluster
        # verify.yml writes nothing.
        may_record: "{{ __gpu_stage is defined }}"
      run_once: true  # noqa: run-once[task]
