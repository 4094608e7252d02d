---
- name: Note that the turn begins
  ansible.builtin.set_fact:
    __gpu_remove_outcome: {state: cut off, reason: ""}

- name: Take the node out of service, change it, and give it back
  block:
    - name: Wait for a slot
      ansible.builtin.import_tasks: _service.yml
      vars:
        __gpu_remove_state: take

    - name: Keep what the slot's answer says
      ansible.builtin.set_fact:
        __gpu_remove_slot: "{{ __gpu_remove_service }}"

    - name: Plan the host again, as another run has changed it meanwhile
      ansible.builtin.include_tasks: _stale.yml
      when: __gpu_remove_slot.is_stale | default(false)

    - name: Drain the node
      ansible.builtin.import_tasks: _service.yml
      vars:
        __gpu_remove_state: out

    - name: Change the node
      block:
        - name: Take the node out of the release
          gpufleet.nvidia._cluster_remove:
            kubeconfig: "{{ __gpu_plan_settings.gpu.kubeconfig or omit }}"
            context: "{{ __gpu_plan_settings.gpu.kube_context or omit }}"
            node: "{{ __gpu_remove_node.plan.node }}"
            releases: "{{ __gpu_remove_plan.releases }}"
            timeout: "{{ __gpu_plan_settings.gpu.verify_timeout }}"
          delegate_to: localhost
          vars:
            ansible_become: false
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
          when: __gpu_remove_turn.leaves

        - name: Carry out the host's steps
          ansible.builtin.include_tasks: _host.yml
          vars:
            __gpu_remove_work: "{{ __gpu_remove_node.plan.work.remove }}"
            __gpu_plan_turn: {order: "{{ __gpu_remove_turn.order or {} }}", run: "{{ __gpu_remove_plan.run }}"}
          when: __gpu_remove_node.plan.work.remove.steps | default([]) != []
      rescue:
        - name: Note the failure
          ansible.builtin.set_fact:
            __gpu_remove_outcome: {state: partly removed, reason: "{{ __gpu_remove_said }}"}

    # After a failure too: a node that is Ready can run pods that need no GPU.
    - name: Give the node back
      ansible.builtin.include_tasks: _back.yml
      when: __gpu_remove_turn.order is not none and not ansible_check_mode
  rescue:
    - name: Note the cluster's refusal
      ansible.builtin.set_fact:
        __gpu_remove_outcome: {state: stopped, reason: "{{ __gpu_remove_outcome.reason }} {{ __gpu_remove_said }}"}

    - name: Free the slot
      when: __gpu_remove_slot is defined and __gpu_remove_slot is not skipped
      block:
        - name: Give back an untouched node, and keep an unfinished one out
          ansible.builtin.import_tasks: _service.yml
          vars:
            __gpu_remove_state: "{{ 'hold' if __gpu_remove_slot.is_unfinished else 'back' }}"
      rescue:
        - name: Note that the next run must give the node back
          ansible.builtin.set_fact:
            __gpu_remove_outcome: {state: out of service, reason: "{{ __gpu_remove_outcome.reason }}"}

- name: Note that the node is through
  ansible.builtin.set_fact:
    __gpu_remove_outcome: {state: removed, reason: ""}
  when: __gpu_remove_outcome.reason == ''

# The host stays in the play, so that the others finish their turn and the summary is shown.
- name: Let the other hosts see the failure
  ansible.builtin.group_by:
    key: __gpu_remove_failed
  changed_when: false
  when: __gpu_remove_outcome.reason != ''
