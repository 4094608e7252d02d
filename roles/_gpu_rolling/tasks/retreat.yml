---
- name: Note the failure, which stops the roll-out
  ansible.builtin.import_tasks: failure.yml
  vars:
    __gpu_rolling_end: failed
    __gpu_rolling_reason: "{{ __gpu_rolling_said }}"

- name: Decide how to go back
  ansible.builtin.set_fact:
    __gpu_rolling_way: >-
      {{ 'hook' if __gpu_rolling_hook != {}
         else 'driver' if __gpu_plan_node.plan.work.driver.way_back | default(none) else 'none' }}
    # Of a node that had no driver, no more is asked than that it is Ready.
    __gpu_rolling_had_driver: "{{ __gpu_plan_node.plan.found_driver is not none or __gpu_rolling_turn.offered != {} }}"

# On a lost host the step may still be running, and going back would race with it.
- name: Return the node to what it had
  when: not ansible_check_mode and __gpu_rolling_failure.state != 'lost'
  block:
    - name: Tell other runs, and pause the operator's pods again
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: retreat

    # A host that has not come back from its reboot gets a little longer.
    - name: See that the host still answers
      ansible.builtin.wait_for_connection:
        timeout: 30
      when: __gpu_plan_node.plan.platform is none

    - name: Check the Node before the hook is undone
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _confirm
      when: __gpu_rolling_way == 'hook' and __gpu_plan_node.plan.platform is none

    - name: Undo the hook's steps
      ansible.builtin.include_tasks: "{{ __gpu_rolling_hook.kind }}_undo.yml"
      when: __gpu_rolling_way == 'hook'

    - name: Plan the return to the previous driver
      ansible.builtin.include_tasks: replan.yml
      vars:
        __gpu_rolling_going_back: retreat
      when: __gpu_rolling_way == 'driver'

    - name: Drain the node, if going back disturbs more than the change did
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: out
      when: __gpu_rolling_way == 'driver' and __gpu_rolling_goes_deeper | bool

    - name: Return to the previous driver
      ansible.builtin.include_tasks: host.yml
      when: __gpu_rolling_way == 'driver'

    - name: Prove that the node works as before
      ansible.builtin.include_tasks: prove.yml
      vars:
        __gpu_rolling_is_proven: "{{ __gpu_rolling_had_driver | bool and __gpu_rolling_turn.is_proven }}"
        __gpu_rolling_owed: "{{ __gpu_rolling_turn.offered }}"
        __gpu_rolling_may_settle: "{{ __gpu_rolling_way == 'driver' }}"

    - name: See that a node which had no driver has lost no GPU
      gpufleet.nvidia._verify_node:
        plan: "{{ __gpu_plan_node.plan }}"
        only_count: true
      become: true
      when: not __gpu_rolling_had_driver | bool and __gpu_plan_node.plan.platform is none

    - name: Give the node back
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: back

    - name: Note that the node went back
      ansible.builtin.set_fact:
        __gpu_rolling_failure: "{{ __gpu_rolling_failure | combine({'state': 'returned'}) }}"
      when: __gpu_rolling_way != 'none'
  rescue:
    - name: Note that the way back failed too
      ansible.builtin.set_fact:
        __gpu_rolling_failure:
          state: held
          reason: "{{ __gpu_rolling_failure.reason }}\nThen, going back: {{ __gpu_rolling_said }}"
          explained: "{{ __gpu_rolling_failure.explained + __gpu_rolling_explained }}"

    - name: Keep the node out of service
      ansible.builtin.import_tasks: service.yml
      vars:
        __gpu_rolling_state: hold
