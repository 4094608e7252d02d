---
platforms:
  - name: gpu-3
    groups: [gpu_nodes, cluster_nodes]
provisioner:
  playbooks:
    prepare: prepare.yml
