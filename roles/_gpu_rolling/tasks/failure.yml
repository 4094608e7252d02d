---
# The host stays in the play, so that the others finish their turn and the summary is shown.
- name: Keep the failure for the summary
  ansible.builtin.set_fact:
    __gpu_rolling_failure:
      state: "{{ 'lost' if __gpu_rolling_may_be_changing | bool else __gpu_rolling_end | default('stopped') }}"
      reason: "{{ '' if __gpu_rolling_may_be_changing | bool else __gpu_rolling_reason | default('') }}"
      explained: "{{ __gpu_rolling_explained }}"
      is_shared: "{{ ansible_failed_task.run_once | default(false, true) }}"
  vars:
    __gpu_rolling_may_be_changing: "{{ __gpu_rolling_is_lost | bool and __gpu_rolling_end | default('') != 'untouched' }}"

- name: Let the other hosts see it
  ansible.builtin.group_by:
    key: __gpu_failed
  changed_when: false
