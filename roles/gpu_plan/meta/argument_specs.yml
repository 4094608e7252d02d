---
argument_specs:
  main:
    short_description: Plan every change, and stop if anything would not work
    options:
      gpu_cluster_enabled:
        description: >-
          Whether the host is a node of the cluster. V(false) provisions only the host, as for an image or a node that
          has not joined.
        type: bool
        default: true
      gpu_max_unavailable:
        description: >-
          How many nodes may reboot or restart their runtime at once, as a number or a percentage of the fleet.
        type: str
        default: "1"
      gpu_plan_nodes_file:
        description: >-
          Saved Nodes, as from kubectl get nodes -o yaml, to plan from. Only the chart's source and the registries are
          contacted, and no inventory is needed. Such a plan cannot be applied.
        type: str
      gpu_report_dir:
        description: Where plan.json is written. A relative path starts at the current directory.
        type: str
        default: gpu-reports
      gpu_own_variables:
        description: >-
          Your own variables whose names start with gpu_, so that they are not taken for misspelt settings.
        type: list
        elements: str
        default: []
