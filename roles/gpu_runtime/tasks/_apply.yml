---
- name: Tell NVIDIA's runtime where crun or runc is
  gpufleet.nvidia._builtin:
    command:
      argv: "{{ __gpu_runtime_work.toolkit_command }}"
  become: true
  changed_when: true
  when: __gpu_runtime_work.toolkit_command is defined

- name: Configure the runtime, and undo that if it does not come back as planned
  gpufleet.nvidia._runtime_apply:
    change: "{{ __gpu_runtime_work.change }}"
    proxy_login: >-
      {{ gpu_network_proxy | regex_search('(?<=://).+(?=@)') if __gpu_runtime_work.needs_login is defined else omit }}
  become: true
  throttle: "{{ __gpu_plan_fleet.batch_size }}"
  when: __gpu_runtime_work.change is defined

# With a link, and not with systemctl enable, which reloads systemd.
- name: Renew the CDI spec and the /dev/char links at every boot
  gpufleet.nvidia._node_files:
    folders: "{{ __gpu_runtime_work.folders }}"
    files: "{{ __gpu_runtime_work.files }}"
    links: ["{{ __gpu_runtime_work.link }}"]
  become: true
  when: __gpu_runtime_work.link is defined

- name: Write the CDI spec and the /dev/char links
  gpufleet.nvidia._runtime_apply:
    renew_devices: true
  become: true
  when: __gpu_runtime_work.renew_devices is defined
