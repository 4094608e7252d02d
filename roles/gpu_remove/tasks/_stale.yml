---
- name: Read and plan the host
  gpufleet.nvidia._removal_node:
    cluster: "{{ __gpu_remove_survey.cluster }}"
  become: true
  register: __gpu_remove_anew

# The drain was planned for the first plan's disruption, so one that needs more is not carried out.
- name: Give up a plan that no longer holds
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} was changed by another run, and the plan no longer holds. Run again."
  when: >-
    __gpu_remove_anew.plan.blockers != []
    or (__gpu_remove_anew.plan.disruption == 'reboot' and __gpu_remove_node.plan.disruption != 'reboot')

- name: Use the new plan
  ansible.builtin.set_fact:
    __gpu_remove_node: "{{ __gpu_remove_anew }}"
