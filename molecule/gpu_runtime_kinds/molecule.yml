---
platforms:
  - name: crio
    groups: [gpu_nodes]
  - name: k3s
    groups: [gpu_nodes]
  - name: rke2
    groups: [gpu_nodes]
  - name: microk8s
    groups: [gpu_nodes]
  - name: k0s-1-35
    groups: [gpu_nodes]
  - name: k0s-1-36
    groups: [gpu_nodes]
provisioner:
  playbooks:
    prepare: prepare.yml
