---
- name: Wait for the Node, or keep it out of service
  block:
    # A Node stays Ready for a while after its kubelet has gone.
    - name: Read the host's boot id
      ansible.builtin.slurp:
        src: /proc/sys/kernel/random/boot_id
      register: __gpu_remove_boot
      when: __gpu_remove_node.plan.platform is none
      ignore_unreachable: true

    - name: Count a lost connection as a failure
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} cannot be reached, so it stays cordoned. Run again when it is back."
      when: __gpu_remove_boot is unreachable

    - name: Wait for the Node
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _gate
      vars:
        __gpu_plan_node: "{{ __gpu_remove_node }}"
        __gpu_plan_gate: ready
        __gpu_plan_boot_id: "{{ __gpu_remove_boot.content | default('') | b64decode | trim }}"
  rescue:
    - name: Note that the Node is not Ready
      ansible.builtin.set_fact:
        __gpu_remove_outcome: {state: cordoned, reason: "{{ __gpu_remove_outcome.reason }} {{ __gpu_remove_said }}"}

- name: End the turn
  ansible.builtin.import_tasks: _service.yml
  vars:
    __gpu_remove_state: "{{ 'hold' if __gpu_remove_outcome.state == 'cordoned' else 'back' }}"
