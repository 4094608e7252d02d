---
- name: Check the Node before the removal
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _confirm

# One module, so that a lost connection cannot come between the runtime's check and the packages that it depends on.
- name: Restore the runtime, and remove the toolkit and the driver
  gpufleet.nvidia._node_remove:
    steps: "{{ __gpu_remove_work }}"
  become: true
  register: __gpu_remove_result

- name: Check the Node before the reboot
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _confirm
  when: __gpu_remove_result.must_reboot | default(false)

- name: Reboot
  gpufleet.nvidia._reboot:
    reboot_timeout: "{{ __gpu_plan_settings.gpu.reboot_timeout }}"
    msg: Rebooting to finish the removal of the NVIDIA driver
  become: true
  when: __gpu_remove_result.must_reboot | default(false)
