---
# The MIG manager needs the validator's pod, and pauses the GPUs' clients itself. The node stays cordoned.
- name: Let the MIG manager run
  ansible.builtin.import_tasks: service.yml
  vars:
    __gpu_rolling_state: resume

- name: Apply the MIG profile {{ __gpu_rolling_mig_profile | default(__gpu_rolling_hook.profile) }}
  gpufleet.nvidia._node_mig: &request
    kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
    context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
    node: "{{ __gpu_plan_node.plan.node }}"
    namespace: "{{ __gpu_plan_settings.gpu.operator_namespace }}"
    profile: "{{ __gpu_rolling_mig_profile | default(__gpu_rolling_hook.profile) }}"
    previous: "{{ __gpu_rolling_hook.previous }}"
    timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
    may_reboot: "{{ __gpu_rolling_hook.may_reboot and __gpu_rolling_mig_rebooted is not defined }}"
  register: __gpu_rolling_mig
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Finish the change of MIG mode by a reboot
  when: __gpu_rolling_mig.needs_reboot
  block:
    - name: Check the Node before the reboot
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _confirm

    - name: Reboot, as the GPUs could not be reset
      gpufleet.nvidia._reboot:
        reboot_timeout: "{{ __gpu_plan_settings.gpu.reboot_timeout }}"
      become: true

    - name: Let the MIG manager run, should the node have been drained again
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: resume

    - name: Apply the MIG profile after the reboot
      gpufleet.nvidia._node_mig: *request
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        __gpu_rolling_mig_rebooted: true
