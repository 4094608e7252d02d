---
argument_specs:
  main:
    short_description: Plan every change, and stop if anything would not work
    description: It only looks. The playbooks and the other roles plan first, so these settings count there too.
    options:
      gpu_cluster_enabled:
        description: >-
          Whether the host is a node of the cluster. V(false) provisions only the host, as for an image or a node that
          has not joined.
        type: bool
        default: true
      gpu_max_unavailable:
        description: >-
          How many GPU nodes may be out of service at once, as a number or a percentage of the fleet. Nodes that
          already are, and those that other runs have taken, count against it.
        type: str
        default: "1"
      gpu_drain_enabled:
        description: >-
          Whether to cordon a node and evict the pods that its change would harm. With V(false), a node whose pods use
          GPUs is busy.
        type: bool
        default: true
      gpu_drain_timeout:
        description: Seconds for a node's pods to be evicted and end, and to wait for a turn while no run is at work.
        type: int
        default: 600
      gpu_drain_wait_for:
        description: >-
          A label selector, as for C(kubectl get pods -l). Pods that match it are not evicted; the cordoned node waits
          until they finish.
        type: str
      gpu_drain_wait_timeout:
        description: Seconds to wait for the pods of O(gpu_drain_wait_for). After that the node is passed by.
        type: int
        default: 3600
      gpu_drain_delete_bare_pods:
        description: Whether to evict pods that no controller would replace.
        type: bool
        default: false
      gpu_drain_delete_emptydir_data:
        description: Whether to evict pods with emptyDir volumes, whose data is then lost.
        type: bool
        default: false
      gpu_rollout_window:
        description: >-
          L(When a node may begin,docs/maintenance.md#the-window), with a time zone, such as
          V(Mon-Fri 22:00-06:00 Europe/Berlin). A node that is not expected to finish inside it does not begin.
        type: str
      gpu_rollout_max_waiting:
        description: >-
          How many L(busy nodes,docs/maintenance.md#busy-nodes) may stay cordoned until their jobs end and a later run
          changes them, as a number from 0 or a percentage. When it is set, no run waits for jobs.
        type: str
      gpu_rollout_partial_ok:
        description: Whether a run that is done but for the nodes that it has passed by exits with 0 instead of 4.
        type: bool
        default: false
      gpu_hooks:
        description: >-
          L(Your task files,docs/hooks.md) to run around each node's maintenance, by the keys C(before_drain),
          C(after_change), C(before_uncordon) and C(on_failure). A relative path starts at the current directory.
        type: dict
        default: {}
      gpu_maintain_action:
        description: What L(the playbook maintain,docs/daily.md) does to the hosts of C(--limit), or to all.
        type: str
        choices: [reboot, patch, out, back, burn_in, repair]
      gpu_maintain_reason:
        description: Why a node is taken V(out), in one line. It is kept on the Node until the node is V(back).
        type: str
      gpu_maintain_only_needed:
        description: Whether V(reboot) is only for the nodes that have a reboot pending.
        type: bool
        default: false
      gpu_repair_max_unhealthy:
        description: >-
          With more nodes than this that have faults, L(repair,docs/repair.md#the-breaker) changes none. A number, or a
          percentage of the fleet.
        type: str
        default: 20%
      gpu_burn_in_required:
        description: Whether a node that was drained, or is brought back, must pass L(a burn-in,docs/burn-in.md) to return.
        type: bool
        default: false
      gpu_burn_in_level:
        description: The level of DCGM's diagnostics, from 1 to 4. Level 2 takes about 2 minutes, 3 about 15, and 4 hours.
        type: int
        default: 3
      gpu_burn_in_min_bandwidth:
        description: >-
          The least bus bandwidth of the all-reduce, in GB/s. It replaces
          L(the known floors and what the node and its peers have reached,docs/burn-in.md#bandwidth).
        type: int
      gpu_burn_in_min_rdma_bandwidth:
        description: >-
          The least bandwidth of an RDMA port, in Gb/s. It replaces
          L(the port's rate and the peers,docs/burn-in.md#between-nodes).
        type: int
      gpu_burn_in_timeout:
        description: Seconds for each of the burn-in's pods.
        type: int
        default: 3600
      gpu_burn_in_dcgm_image:
        description: An image with C(dcgmi) and the diagnostics of DCGM 4.2.3 or later.
        type: str
        default: nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04
      gpu_burn_in_nccl_image:
        description: An image with C(all_reduce_perf) or C(all_reduce_perf_mpi) of nccl-tests.
        type: str
        default: nvcr.io/nvidia/pytorch:25.06-py3
      gpu_burn_in_rdma_image:
        description: An image with C(ib_write_bw) of perftest. It is used only with C(gpu_rdma_enabled).
        type: str
        default: nvcr.io/nvidia/doca/doca:3.3.0-full-rt-host
      gpu_audit_advisories:
        description: >-
          A folder of NVIDIA's CSAF files, which L(the playbook audit,docs/advisories.md) reads beside its own table.
          A relative path starts at the current directory.
        type: str
      gpu_plan_fail_on_drift:
        description: Whether the playbook plan, or this role, fails when there are steps or a node cannot be planned.
        type: bool
        default: false
      gpu_plan_nodes_file:
        description: >-
          L(Saved Nodes,docs/images.md#planning-from-saved-nodes), as from C(kubectl get nodes -o yaml), to plan from.
          Only the chart's source and the registries are contacted, and no inventory is needed. Such a plan cannot be
          applied.
        type: str
      gpu_plan_approved:
        description: >-
          The plan that a run which changes nodes is held to: the path of its plan.json, its fingerprint, or what a
          plan job publishes under this name. A run that would do anything else is blocked. See
          L(approval,docs/awx.md#approval).
        type: raw
      gpu_plan_require_approval:
        description: Whether a run that would change nodes is blocked unless O(gpu_plan_approved) is given.
        type: bool
        default: false
      gpu_report_dir:
        description: Where plans and reports are written. A relative path starts at the current directory.
        type: str
        default: gpu-reports
      gpu_own_variables:
        description: >-
          Your own variables whose names start with gpu_, so that they are not taken for misspelt settings.
        type: list
        elements: str
        default: []
    examples: |
      - name: Show the plan, and write reports/plan.json
        hosts: gpu_nodes
        gather_facts: false
        vars:
          gpu_allow_reboot: true
          gpu_max_unavailable: 25%
          gpu_report_dir: reports
        roles:
          - gpufleet.nvidia.gpu_plan
