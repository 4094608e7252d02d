---
- name: Patch, upgrade and verify the nodes, in batches
  gpufleet.nvidia._talos_apply:
    plans: "{{ ansible_play_batch | map('extract', hostvars, ['__gpu_plan_node', 'plan']) | list }}"
    work: "{{ __gpu_plan_fleet.talos_work }}"
    settings: "{{ ansible_play_batch | map('extract', hostvars, '__gpu_plan_settings') | list }}"
    batch_size: "{{ __gpu_plan_fleet.batch_size }}"
    run: "{{ __gpu_plan_fleet.run }}"
    fleet: "{{ __gpu_plan_fleet.rollout.fleet }}"
  register: __gpu_talos_rollout
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Report each node's outcome
  gpufleet.nvidia._talos_outcome:
    outcome: "{{ __gpu_talos_rollout.outcomes[inventory_hostname] }}"
    steps: "{{ __gpu_plan_fleet.talos_work[inventory_hostname].steps }}"
  any_errors_fatal: true
