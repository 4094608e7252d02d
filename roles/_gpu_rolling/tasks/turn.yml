---
- name: Take the node out of service
  block:
    - name: Wait for a slot
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: take

    - name: Keep what the slot's answer says
      ansible.builtin.set_fact:
        __gpu_rolling_slot: "{{ __gpu_rolling_service }}"
        __gpu_rolling_taken: "{{ __gpu_rolling_pass }}"

    - name: Plan the host again, as another run has changed it meanwhile
      ansible.builtin.include_tasks: replan.yml
      vars:
        __gpu_rolling_going_back: "{{ 'rollback' if __gpu_plan_fleet.is_rollback else '' }}"
      when: __gpu_rolling_slot.is_stale | default(false) and __gpu_rolling_pass == 'early'

    - name: Change the node, if there is still something to do
      ansible.builtin.include_tasks: change.yml
      when: >-
        __gpu_plan_node.plan.steps != [] or __gpu_rolling_hook != {}
        or __gpu_plan_node.plan.work.driver.unsettled | default(false)
        or __gpu_rolling_slot.is_unfinished | default(false)

    - name: Give the node back
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: back
      when: inventory_hostname not in groups.__gpu_failed | default([])

    - name: Note that the node is through
      ansible.builtin.set_fact:
        __gpu_rolling_done: "{{ __gpu_rolling_done | default([]) + [__gpu_rolling_pass] }}"
      when: inventory_hostname not in groups.__gpu_failed | default([])
  rescue:
    # No slot, a drain that could not finish, or a cluster that refuses. The next run goes on from the record there.
    - name: Note the failure
      ansible.builtin.import_tasks: failure.yml
      vars:
        __gpu_rolling_end: "{{ 'stopped' if __gpu_rolling_begun | default('') == __gpu_rolling_pass else 'untouched' }}"
        __gpu_rolling_reason: "{{ __gpu_rolling_said }}"
      when: inventory_hostname not in groups.__gpu_failed | default([])

    - name: Let go of a node whose change has not begun
      when: __gpu_rolling_taken | default('') == __gpu_rolling_pass and __gpu_rolling_failure.state == 'untouched'
      block:
        - name: Give it back, unless an earlier run left it half changed
          ansible.builtin.import_tasks: service.yml
          vars:
            __gpu_rolling_state: "{{ 'hold' if __gpu_rolling_slot.is_unfinished | default(false) else 'back' }}"

        - name: Note that it is held
          ansible.builtin.set_fact:
            __gpu_rolling_failure: "{{ __gpu_rolling_failure | combine({'state': 'held'}) }}"
          when: __gpu_rolling_slot.is_unfinished | default(false)
      rescue:
        - name: Note that it may still be cordoned
          ansible.builtin.set_fact:
            __gpu_rolling_failure: "{{ __gpu_rolling_failure | combine({'state': 'stopped'}) }}"
