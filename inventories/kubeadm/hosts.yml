---
# Nodes that have joined a cluster and run plain containerd.
#   ansible-playbook -i inventories/kubeadm playbooks/plan.yml
gpu_nodes:
  hosts:
    gpu-1.example.com:
    gpu-2.example.com:
      # Only needed if neither the host's name nor its address matches a Node.
      gpu_node_name: worker-7
  vars:
    ansible_user: ubuntu
    gpu_kubeconfig: ~/.kube/config
    # A fresh install boots with nouveau, and then needs one reboot.
    gpu_allow_reboot: true
    # New nodes run nothing yet, so all of them may go at once. Lower this when they have work.
    gpu_max_unavailable: 100%
    # In quotes, as YAML would make 580.10 into 580.1. Without it, each new node gets the newest 580.
    gpu_driver_version: "580.178.04"
    gpu_operator_values:
      dcgmExporter:
        enabled: false
