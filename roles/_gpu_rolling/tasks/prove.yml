---
# A Node stays Ready for a while after its kubelet has gone.
- name: Read the host's boot id
  gpufleet.nvidia._builtin:
    slurp:
      src: /proc/sys/kernel/random/boot_id
  register: __gpu_rolling_boot
  when: __gpu_plan_node.plan.node is not none and __gpu_plan_node.plan.platform is none

- name: Wait for the Node
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _gate
  vars:
    __gpu_plan_gate: ready
    __gpu_plan_boot_id: "{{ __gpu_rolling_boot.content | default('') | b64decode | trim }}"

- name: Check the host's driver and runtime
  gpufleet.nvidia._verify_node:
    plan: "{{ __gpu_plan_node.plan }}"
    runtime: true
  become: true
  when: __gpu_rolling_is_proven | bool

- name: Let the operator's pods return
  ansible.builtin.import_tasks: service.yml
  vars:
    __gpu_rolling_state: resume

- name: Wait for the node's GPUs to be allocatable, and run a CUDA sample there
  gpufleet.nvidia._cluster_verify:
    kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
    context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
    name: "{{ __gpu_rolling_release.name }}"
    namespace: "{{ __gpu_rolling_release.namespace }}"
    standalone: "{{ __gpu_rolling_release.chart_name != 'gpu-operator' }}"
    nodes: "{{ __gpu_rolling_owed }}"
    nodes_only: true
    # A reboot can bring back a GPU that had been marked unhealthy.
    at_least: "{{ __gpu_rolling_pass == 'early' }}"
    image: "{{ __gpu_plan_settings.gpu.verify_image }}"
    timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __gpu_rolling_release: "{{ __gpu_plan_fleet['running_release' if __gpu_rolling_pass == 'early' else 'release'] }}"
  when: __gpu_rolling_is_proven | bool and __gpu_rolling_owed != {}

- name: Make this driver the way back for the next change
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_driver
    tasks_from: _settle
  when: __gpu_rolling_pass == 'early' and __gpu_rolling_may_settle | default(true) | bool

- name: End the move between the operator's driver and the host's
  ansible.builtin.include_tasks: move_end.yml
  when: __gpu_rolling_hook.kind | default('') in ['to_host', 'to_operator']
