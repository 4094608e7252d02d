---
- name: Start the lab
  ansible.builtin.import_playbook: ../shared/start_lab.yml

- name: Give the hosts a toolkit, and a configuration that is worth keeping
  hosts: all
  gather_facts: false
  become: true
  roles:
    - gpufleet.nvidia.gpu_toolkit
  tasks:
    - name: Configure containerd as a kubeadm site would
      ansible.builtin.copy:
        src: "{{ playbook_dir }}/../../tests/data/containerd/kubeadm.toml"
        dest: /etc/containerd/config.toml
        mode: "0600"

    - name: Restart containerd
      ansible.builtin.systemd_service:
        name: containerd
        state: restarted
