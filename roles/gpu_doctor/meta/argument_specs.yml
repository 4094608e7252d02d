---
argument_specs:
  main:
    short_description: Find the root causes of GPU trouble in any cluster, and change nothing
    description: It succeeds whatever it finds. See L(The doctor,docs/doctor.md).
    options:
      gpu_doctor_file:
        description: >-
          A saved state for L(the doctor,docs/doctor.md) to examine in place of the cluster. It is the output of
          C(kubectl get nodes,pods,events,daemonsets -A -o yaml) or of C(kubectl cluster-info dump -A), or the folder
          or archive of that dump or of NVIDIA's must-gather. A relative path starts at the current directory.
        type: str
    examples: |
      - name: Examine the cluster and its hosts, and write reports/doctor.json
        hosts: gpu_nodes
        gather_facts: false
        vars:
          gpu_report_dir: reports
        roles:
          - gpufleet.nvidia.gpu_doctor
