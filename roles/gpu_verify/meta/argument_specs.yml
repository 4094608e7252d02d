---
argument_specs:
  main:
    short_description: Prove that the nodes can run CUDA
    description: It checks the hosts, the GPUs on offer and their health. See L(Verification,docs/usage.md#verification).
    options:
      gpu_verify_image:
        description: >-
          An image that exits with 0 if CUDA works. On some nodes it also
          L(reads the GPUs' health,docs/health.md#reading-through-a-pod), as a privileged pod with a shell.
        type: str
        default: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
      gpu_verify_timeout:
        description: Seconds for the operator to get ready, and again for the sample.
        type: int
        default: 900
      gpu_verify_allocatable:
        description: >-
          How many GPUs the node must offer. By default
          L(what its GPUs and their sharing come to,docs/sharing.md#verification), by MIG profile and time-slicing.
        type: int
      gpu_verify_count:
        description: >-
          How many GPUs the host has. Set it to L(confirm that a GPU is gone,docs/doctor.md#a-lost-gpu).
          By default, as many as were recorded.
        type: int
      gpu_health_check:
        description: >-
          What L(a GPU's fault,docs/health.md#the-gate) leads to. With V(warn) it is reported, and one that a change
          has brought rolls that back. V(strict) also keeps the node out of service after its change, and fails
          verification.
        type: str
        choices: [warn, strict, skip]
        default: warn
    examples: |
      - name: Run a CUDA sample on each node
        hosts: gpu_nodes
        gather_facts: false
        vars:
          gpu_verify_timeout: 300
        roles:
          - gpufleet.nvidia.gpu_verify
