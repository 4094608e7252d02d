---
- name: Export the packages
  vars:
    __gpu_mirror_surveys: "{{ ansible_play_hosts | map('extract', hostvars, ['__gpu_mirror_survey', 'survey']) | list }}"
  block:
    - name: List the packages that a twin of each host needs
      gpufleet.nvidia._mirror:
        stage: packages
        step: survey
      become: true
      register: __gpu_mirror_survey

    - name: Choose a host to download each package that the bundle lacks
      gpufleet.nvidia._mirror:
        stage: packages
        step: assign
        folder: "{{ __gpu_mirror_folder }}"
        surveys: "{{ __gpu_mirror_surveys }}"
        hosts: "{{ ansible_play_hosts_all }}"
      register: __gpu_mirror_assigned
      run_once: true  # noqa: run-once[task]

    - name: Download the packages, and copy them into the bundle
      gpufleet.nvidia._mirror:
        stage: packages
        step: download
        folder: "{{ __gpu_mirror_folder }}"
        survey: "{{ __gpu_mirror_survey.survey }}"
        order: "{{ __gpu_mirror_assigned.orders[inventory_hostname] }}"
      become: true
      when: inventory_hostname in __gpu_mirror_assigned.orders

    - name: Make repositories of the packages
      gpufleet.nvidia._mirror:
        stage: packages
        step: index
        folder: "{{ __gpu_mirror_folder }}"
        surveys: "{{ __gpu_mirror_surveys }}"
        hosts: "{{ ansible_play_hosts_all }}"
      run_once: true  # noqa: run-once[task]
