---
- name: Put the files in place, and remove those of ours that are in the way
  gpufleet.nvidia._node_files:
    folders: "{{ _gpu_packages_work.files | default([]) | map(attribute='path') | map('dirname') | unique | list }}"
    files: "{{ _gpu_packages_work.files | default([]) }}"
    remove: "{{ _gpu_packages_work.remove | default([]) }}"
  become: true
  when: _gpu_packages_work.files is defined or _gpu_packages_work.remove is defined

# These cannot be checked against a repository that is not there yet. Planning has already simulated them.
- name: Report the steps that a real run would take
  ansible.builtin.debug:
    msg: "{{ _gpu_packages_work.steps }}"
  changed_when: true
  when: ansible_check_mode

# One module, so that a lost connection cannot leave the packages released, or a failed build half-installed.
- name: Install and hold the packages
  gpufleet.nvidia._package_apply:
    manager: "{{ _gpu_packages_work.manager }}"
    trust: "{{ _gpu_packages_work.trust | default(omit) }}"
    unhold: "{{ _gpu_packages_work.unhold | default([]) }}"
    install: "{{ _gpu_packages_work.install | default([]) }}"
    stored: "{{ _gpu_packages_work.stored | default([]) }}"
    component: "{{ _gpu_packages_work.component | default(omit) }}"
    uninstall: "{{ _gpu_packages_work.uninstall | default([]) }}"
    hold: "{{ _gpu_packages_work.hold | default([]) }}"
  become: true
  when: not ansible_check_mode and _gpu_packages_work.manager is defined
