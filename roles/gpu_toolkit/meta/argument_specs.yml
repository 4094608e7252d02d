---
argument_specs:
  main:
    short_description: Install and hold the NVIDIA Container Toolkit
    description: Run C(gpu_runtime) after it. See L(Driver and toolkit packages,docs/drivers.md).
    options:
      gpu_toolkit_source:
        description: >-
          L(Who supplies the toolkit,docs/operator.md#who-supplies-what). V(auto) keeps the present one, and else
          follows the chart's values, the platform, or the driver.
        type: str
        choices: [auto, host, operator, preinstalled]
        default: auto
      gpu_toolkit_version:
        description: The version, in quotes. By default the installed one, or else the newest.
        type: str
      gpu_toolkit_repository:
        description: NVIDIA's repository, or a mirror with the same gpgkey, and stable/deb or stable/rpm.
        type: str
        default: https://nvidia.github.io/libnvidia-container
      gpu_toolkit_key_fingerprint:
        description: The fingerprint that the repository's key must have. By default NVIDIA's.
        type: str
    examples: |
      - name: Install one version of the toolkit
        hosts: gpu_nodes
        gather_facts: false
        vars:
          gpu_toolkit_version: "1.20.0"
        roles:
          - gpufleet.nvidia.gpu_toolkit
