---
- name: Plan
  ansible.builtin.import_tasks: _plan.yml

# In lockstep, a host that has a slot would wait for one that has none. The playbook remove does whole batches.
- name: Take the nodes one at a time
  ansible.builtin.include_tasks: _maintain.yml
  loop: "{{ __gpu_plan_fleet.hosts.remove }}"
  loop_control:
    loop_var: __gpu_remove_host
  when: __gpu_remove_host == inventory_hostname

- name: Finish
  ansible.builtin.import_tasks: _finish.yml
