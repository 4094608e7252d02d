---
- name: Tell NVIDIA's runtime where crun or runc is
  ansible.builtin.command:
    argv: "{{ __gpu_runtime_work.toolkit_command }}"
  become: true
  changed_when: true
  when: __gpu_runtime_work.toolkit_command is defined

- name: Configure the runtime, and undo that if it does not come back with the handler
  gpufleet.nvidia._runtime_apply:
    change: "{{ __gpu_runtime_work.change }}"
  become: true
  throttle: "{{ __gpu_plan_fleet.batch_size }}"
  when: __gpu_runtime_work.change is defined

- name: Renew the CDI spec and the /dev/char links at every boot
  become: true
  when: __gpu_runtime_work.link is defined
  block:
    - name: Make the folders of the script and the link
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "0755"
      loop: "{{ __gpu_runtime_work.folders }}"

    - name: Write the unit and its script
      ansible.builtin.copy:
        dest: "{{ item.path }}"
        content: "{{ item.content }}"
        mode: "0644"
      loop: "{{ __gpu_runtime_work.files }}"
      loop_control:
        label: "{{ item.path }}"

    # Not with systemctl enable, which reloads systemd. In check mode the target is not there yet, hence force.
    - name: Enable the unit
      ansible.builtin.file:
        path: "{{ __gpu_runtime_work.link.path }}"
        src: "{{ __gpu_runtime_work.link.target }}"
        state: link
        follow: false
        force: true

- name: Write the CDI spec and the /dev/char links
  gpufleet.nvidia._runtime_apply:
    renew_devices: true
  become: true
  when: __gpu_runtime_work.renew_devices is defined
