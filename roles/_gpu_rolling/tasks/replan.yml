---
- name: Read and plan the host
  gpufleet.nvidia._plan_node:
    scope: "{{ ['driver', 'runtime'] if __gpu_rolling_going_back else ['driver', 'toolkit', 'runtime'] }}"
    going_back: "{{ __gpu_rolling_going_back }}"
  become: true
  register: __gpu_plan_node

- name: Stop at the new plan's blockers
  ansible.builtin.fail:
    msg: "{% for found in __gpu_plan_node.plan.blockers %}{{ found.message }} {{ found.fix }} {% endfor %}"
  when: __gpu_plan_node.plan.blockers != []
