---
argument_specs:
  main:
    short_description: Install, hold and load the NVIDIA driver
    description: On its own it does not contact the cluster, so it drains no node.
    options:
      gpu_driver_source:
        description: >-
          Who supplies the driver. V(auto) keeps a working driver's owner, and otherwise installs one on the host. On
          L(Talos,docs/talos.md) and L(OKD,docs/okd.md) it picks V(talos) or V(okd) by itself, given a cluster to ask.
        type: str
        choices: [auto, host, operator, preinstalled, talos, okd]
        default: auto
      gpu_driver_branch:
        description: >-
          The branch, such as 580. By default the installed one, or else the long-term branch that the GPUs support.
        type: str
      gpu_driver_version:
        description: The full version, in quotes. By default the installed one, or else the branch's newest.
        type: str
      gpu_driver_kernel_module:
        description: The module flavour. V(auto) prefers open where the GPUs allow it.
        type: str
        choices: [auto, open, proprietary]
        default: auto
      gpu_driver_module_options:
        description: >-
          For each kernel module, its options, as in C({nvidia: {NVreg_EnableGpuFirmware: 0}}). A change reloads them.
        type: dict
        default: {}
      gpu_driver_package_source:
        description: >-
          Whose packages to install. V(auto) keeps the installed driver's source, and otherwise takes NVIDIA's
          repository, unless L(only the distribution,docs/drivers.md) has a driver that works there.
        type: str
        choices: [auto, nvidia, distribution]
        default: auto
      gpu_driver_repository:
        description: NVIDIA's repositories, or a mirror with the same folders, such as ubuntu2404/x86_64.
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
      gpu_driver_key_fingerprint:
        description: The fingerprint that the repository's key must have. By default NVIDIA's.
        type: str
      gpu_driver_device_ids:
        description: >-
          In a container or chroot without a GPU, the PCI device ids of the GPUs that the image will run on.
        type: list
        elements: str
        default: []
      gpu_driver_require_way_back:
        description: Whether a change of driver is blocked when the installed driver's package files cannot be had.
        type: bool
        default: true
      gpu_driver_activation:
        description: >-
          How a changed driver L(comes to run,docs/outage.md). V(reload) swaps the modules after the drain, and never
          reboots for that. V(auto) reloads where that is safe, and reboots otherwise, or if the reload fails. So it needs
          O(gpu_allow_reboot).
        type: str
        choices: [auto, reload, reboot]
        default: auto
      gpu_driver_units:
        description: >-
          Your own systemd units that hold the GPUs, or set them up at boot. A reload stops them, and starts them again.
        type: list
        elements: str
        default: []
      gpu_driver_build:
        description: >-
          Where an upgrade's modules are compiled. V(shared) does it before any drain, on one node for all that are
          alike. V(local) does it on each node, just before its drain. V(drained) leaves it to the packages.
        type: str
        choices: [shared, local, drained]
        default: shared
      gpu_allow_reboot:
        description: Whether nodes may be rebooted. Without it, a plan that needs a reboot is blocked.
        type: bool
        default: false
      gpu_reboot_timeout:
        description: Seconds to wait for a host to come back, and again for its Node to be Ready.
        type: int
        default: 1200
    examples: |
      - name: Install the newest driver of a branch
        hosts: gpu_nodes
        gather_facts: false
        vars:
          gpu_driver_branch: "580"
          gpu_driver_kernel_module: open
          gpu_allow_reboot: true
        roles:
          - gpufleet.nvidia.gpu_driver
