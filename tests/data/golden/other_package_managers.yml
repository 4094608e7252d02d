shown: |2-

  NODES  SYSTEM              GPUS               DRIVER                TOOLKIT      DISRUPTION       STEPS
  alma   almalinux 9.4       1 x Hopper (2330)  host 580.178.04 open  host 1.20.0  runtime_restart  14
  leap   opensuse-leap 15.6  1 x Hopper (2330)  host 580.178.04 open  host 1.20.0  runtime_restart  14

  alma: the driver's source is host (no driver is installed)
    - block nouveau
    - add the repository https://developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64
    - install kernel-devel 6.8.0-90-generic
    - install and hold driver 580.178.04 (2 packages)
    - build the open module for 6.8.0-90-generic
    - load the driver at boot
    - load the driver
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links

  leap: the driver's source is host (no driver is installed)
    - block nouveau
    - add the repository https://developer.download.nvidia.com/compute/cuda/repos/opensuse15/x86_64
    - install kernel-generic-devel 6.8.0-90
    - install and hold driver 580.178.04 (2 packages)
    - build the open module for 6.8.0-90-generic
    - load the driver at boot
    - load the driver
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links

  Order
    alma (canary), then leap (canary)

  Fingerprint sha256:12ffca7422586bb1ec2717f2198e8c9d889fe6b23b2cb3f62a49c0622b97345e

  The plan is in /playbooks/gpu-reports/plan.json
plan.json:
  format: 1
  action: provision
  component: gpu-operator
  values: {}
  cluster: null
  releases: []
  images: []
  okd: null
  connection: null
  batches:
  - hosts:
    - alma
    canary: true
  - hosts:
    - leap
    canary: true
  nodes:
  - name: alma
    host: alma
    system: almalinux 9.4
    gpus:
    - '2330'
    driver:
      source: host
      branch: '580'
      version: 580.178.04
      kernel_module: open
    found_driver: null
    toolkit:
      source: host
      version: 1.20.0
    reason: no driver is installed
    steps:
    - block nouveau
    - add the repository https://developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64
    - install kernel-devel 6.8.0-90-generic
    - install and hold driver 580.178.04 (2 packages)
    - build the open module for 6.8.0-90-generic
    - load the driver at boot
    - load the driver
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
    typed_steps:
    - kind: block_nouveau
      parameters: {}
      disruption: none
    - kind: add_repository
      parameters:
        url: https://developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64
      disruption: none
    - kind: install_packages
      parameters:
        names:
        - kernel-devel 6.8.0-90-generic
      disruption: none
    - kind: install_set
      parameters:
        component: driver
        version: 580.178.04
        old: null
        count: 2
      disruption: none
    - kind: build_module
      parameters:
        flavour: open
        kernels: 6.8.0-90-generic
      disruption: none
    - kind: load_at_boot
      parameters: {}
      disruption: none
    - kind: load_driver
      parameters: {}
      disruption: none
    - kind: run_service
      parameters:
        name: nvidia-persistenced
      disruption: none
    - kind: add_repository
      parameters:
        url: https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
      disruption: none
    - kind: install_set
      parameters:
        component: toolkit
        version: 1.20.0
        old: null
        count: 4
      disruption: none
    - kind: add_handler_and_cdi
      parameters:
        path: /etc/containerd/config.toml
      disruption: none
    - kind: restart_runtime
      parameters:
        runtime: containerd
        ends_pods: false
      disruption: runtime_restart
    - kind: renew_devices_at_boot
      parameters:
        with_spec: true
      disruption: none
    - kind: write_devices
      parameters:
        with_spec: true
      disruption: none
    disruption: runtime_restart
    talos: null
  - name: leap
    host: leap
    system: opensuse-leap 15.6
    gpus:
    - '2330'
    driver:
      source: host
      branch: '580'
      version: 580.178.04
      kernel_module: open
    found_driver: null
    toolkit:
      source: host
      version: 1.20.0
    reason: no driver is installed
    steps:
    - block nouveau
    - add the repository https://developer.download.nvidia.com/compute/cuda/repos/opensuse15/x86_64
    - install kernel-generic-devel 6.8.0-90
    - install and hold driver 580.178.04 (2 packages)
    - build the open module for 6.8.0-90-generic
    - load the driver at boot
    - load the driver
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
    typed_steps:
    - kind: block_nouveau
      parameters: {}
      disruption: none
    - kind: add_repository
      parameters:
        url: https://developer.download.nvidia.com/compute/cuda/repos/opensuse15/x86_64
      disruption: none
    - kind: install_packages
      parameters:
        names:
        - kernel-generic-devel 6.8.0-90
      disruption: none
    - kind: install_set
      parameters:
        component: driver
        version: 580.178.04
        old: null
        count: 2
      disruption: none
    - kind: build_module
      parameters:
        flavour: open
        kernels: 6.8.0-90-generic
      disruption: none
    - kind: load_at_boot
      parameters: {}
      disruption: none
    - kind: load_driver
      parameters: {}
      disruption: none
    - kind: run_service
      parameters:
        name: nvidia-persistenced
      disruption: none
    - kind: add_repository
      parameters:
        url: https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
      disruption: none
    - kind: install_set
      parameters:
        component: toolkit
        version: 1.20.0
        old: null
        count: 4
      disruption: none
    - kind: add_handler_and_cdi
      parameters:
        path: /etc/containerd/config.toml
      disruption: none
    - kind: restart_runtime
      parameters:
        runtime: containerd
        ends_pods: false
      disruption: runtime_restart
    - kind: renew_devices_at_boot
      parameters:
        with_spec: true
      disruption: none
    - kind: write_devices
      parameters:
        with_spec: true
      disruption: none
    disruption: runtime_restart
    talos: null
  passed_by: []
  blockers: []
  warnings: []
  fingerprint: sha256:12ffca7422586bb1ec2717f2198e8c9d889fe6b23b2cb3f62a49c0622b97345e
  substance:
    format: 2
    fleet_size: 2
    targets:
      action: provision
      cluster: null
      release: null
      chart version: null
      chart's SHA-256: null
    chart_values: {}
    images: {}
    steps: []
    release_steps: {}
    nodes:
    - names:
      - alma
      role: planned
      targets:
        driver source: host
        driver branch: '580'
        driver version: 580.178.04
        driver kernel_module: open
        toolkit source: host
        toolkit version: 1.20.0
        schematic: null
      steps:
      - block_nouveau {}
      - 'add_repository {"url": "https://developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64"}'
      - 'install_packages {"names": ["kernel-devel 6.8.0-90-generic"]}'
      - 'install_set {"component": "driver", "count": 2, "old": null, "version": "580.178.04"}'
      - 'build_module {"flavour": "open", "kernels": "6.8.0-90-generic"}'
      - load_at_boot {}
      - load_driver {}
      - 'run_service {"name": "nvidia-persistenced"}'
      - 'add_repository {"url": "https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64"}'
      - 'install_set {"component": "toolkit", "count": 4, "old": null, "version": "1.20.0"}'
      - 'add_handler_and_cdi {"path": "/etc/containerd/config.toml"}'
      - 'restart_runtime {"ends_pods": false, "runtime": "containerd"}'
      - 'renew_devices_at_boot {"with_spec": true}'
      - 'write_devices {"with_spec": true}'
      calls:
      - _driver_apply for the driver
      - _driver_commit for the driver
      - _node_files for the driver
      - _node_files for the runtime
      - _node_files for the toolkit
      - _package_apply for the toolkit
      - _package_fetch for the driver
      - _runtime_apply for the runtime
      - verify for the driver
      disruption: runtime_restart
    - names:
      - leap
      role: planned
      targets:
        driver source: host
        driver branch: '580'
        driver version: 580.178.04
        driver kernel_module: open
        toolkit source: host
        toolkit version: 1.20.0
        schematic: null
      steps:
      - block_nouveau {}
      - 'add_repository {"url": "https://developer.download.nvidia.com/compute/cuda/repos/opensuse15/x86_64"}'
      - 'install_packages {"names": ["kernel-generic-devel 6.8.0-90"]}'
      - 'install_set {"component": "driver", "count": 2, "old": null, "version": "580.178.04"}'
      - 'build_module {"flavour": "open", "kernels": "6.8.0-90-generic"}'
      - load_at_boot {}
      - load_driver {}
      - 'run_service {"name": "nvidia-persistenced"}'
      - 'add_repository {"url": "https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64"}'
      - 'install_set {"component": "toolkit", "count": 4, "old": null, "version": "1.20.0"}'
      - 'add_handler_and_cdi {"path": "/etc/containerd/config.toml"}'
      - 'restart_runtime {"ends_pods": false, "runtime": "containerd"}'
      - 'renew_devices_at_boot {"with_spec": true}'
      - 'write_devices {"with_spec": true}'
      calls:
      - _driver_apply for the driver
      - _driver_commit for the driver
      - _node_files for the driver
      - _node_files for the runtime
      - _node_files for the toolkit
      - _package_apply for the toolkit
      - _package_fetch for the driver
      - _runtime_apply for the runtime
      - verify for the driver
      disruption: runtime_restart
files on hosts:
  alma:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": false,
          "outcome": {
            "has_returned": false,
            "previous": null
          },
          "transaction": {
            "install": [
              "nvidia-driver-cuda=580.178.04-1",
              "kmod-nvidia-open-dkms=580.178.04-1",
              "kernel-devel=6.8.0-90-generic"
            ],
            "stored": [
              "kernel-devel=6.8.0-90-generic",
              "kmod-nvidia-open-dkms=580.178.04-1",
              "nvidia-driver-cuda=580.178.04-1"
            ],
            "uninstall": []
          },
          "way_back": null
        },
        "format": 1,
        "has_returned": false,
        "previous": null
      }
    /etc/modprobe.d/gpufleet-nouveau.conf: |
      # Managed by gpufleet.nvidia.
      blacklist nouveau
      blacklist nova_core
      options nouveau modeset=0
    /etc/pki/rpm-gpg/gpufleet-nvidia-driver.asc: example key
    /etc/yum.repos.d/gpufleet-nvidia-driver.repo: |
      [gpufleet-nvidia-driver]
      name=NVIDIA driver
      baseurl=https://developer.download.nvidia.com/compute/cuda/repos/rhel9/x86_64
      enabled=1
      gpgkey=file:///etc/pki/rpm-gpg/gpufleet-nvidia-driver.asc
      gpgcheck=1
      module_hotfixes=1
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "kmod-nvidia-open-dkms": "580.178.04-1",
          "nvidia-driver-cuda": "580.178.04-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.178.04"
      }
    /etc/modules-load.d/gpufleet-nvidia.conf: |
      # Managed by gpufleet.nvidia.
      nvidia
      nvidia-uvm
    /etc/pki/rpm-gpg/gpufleet-nvidia-toolkit.asc: example key
    /etc/yum.repos.d/gpufleet-nvidia-toolkit.repo: |
      [gpufleet-nvidia-toolkit]
      name=NVIDIA toolkit
      baseurl=https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
      enabled=1
      gpgkey=file:///etc/pki/rpm-gpg/gpufleet-nvidia-toolkit.asc
      gpgcheck=0
      repo_gpgcheck=1
    /var/lib/gpufleet/toolkit.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": null,
        "packages": {
          "libnvidia-container-tools": "1.20.0-1",
          "libnvidia-container1": "1.20.0-1",
          "nvidia-container-toolkit": "1.20.0-1",
          "nvidia-container-toolkit-base": "1.20.0-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "1.20.0"
      }
    /var/lib/gpufleet/devices.sh: |
      # Written by gpufleet.nvidia, which overwrites changes.
      set -e
      # This loads the driver and makes the GPUs' device nodes. Without a GPU there is nothing to describe.
      nvidia-smi -L | grep '^GPU ' || exit 0
      [ -d /sys/module/nvidia_uvm ] || modprobe nvidia-uvm
      /usr/bin/nvidia-ctk system create-dev-char-symlinks --create-all --create-device-nodes
      # MIG instances do not outlast a reboot, and the MIG manager makes them later.
      if [ "$(nvidia-smi --query-gpu=mig.mode.current --format=csv,noheader | sort -u)" = Enabled ] && ! nvidia-smi -L | grep -q '^ *MIG '; then
        rm -f /var/run/cdi/nvidia.yaml
        exit 0
      fi
      if [ -e /etc/nvidia-container-toolkit/nvidia-cdi-refresh.env ]; then set -a; . /etc/nvidia-container-toolkit/nvidia-cdi-refresh.env; set +a; fi
      /usr/bin/nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
    /etc/systemd/system/gpufleet-nvidia-devices.service: |
      # Written by gpufleet.nvidia, which overwrites changes.
      [Unit]
      Description=NVIDIA CDI spec and /dev/char links
      After=systemd-modules-load.service
      Before=containerd.service crio.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
      Before=k0sworker.service k0scontroller.service snap.microk8s.daemon-containerd.service
      RequiresMountsFor=/var/lib/gpufleet/devices.sh

      [Service]
      Type=oneshot
      TimeoutStartSec=120
      ExecStart=/bin/sh /var/lib/gpufleet/devices.sh

      [Install]
      WantedBy=multi-user.target
  leap:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": false,
          "outcome": {
            "has_returned": false,
            "previous": null
          },
          "transaction": {
            "install": [
              "nvidia-compute-utils-G06=580.178.04-1",
              "nvidia-open-driver-G06=580.178.04-1",
              "kernel-generic-devel=6.8.0-90"
            ],
            "stored": [
              "kernel-generic-devel=6.8.0-90",
              "nvidia-compute-utils-G06=580.178.04-1",
              "nvidia-open-driver-G06=580.178.04-1"
            ],
            "uninstall": []
          },
          "way_back": null
        },
        "format": 1,
        "has_returned": false,
        "previous": null
      }
    /etc/modprobe.d/gpufleet-nouveau.conf: |
      # Managed by gpufleet.nvidia.
      blacklist nouveau
      blacklist nova_core
      options nouveau modeset=0
    /etc/pki/rpm-gpg/gpufleet-nvidia-driver.asc: example key
    /etc/zypp/repos.d/gpufleet-nvidia-driver.repo: |
      [gpufleet-nvidia-driver]
      name=NVIDIA driver
      baseurl=https://developer.download.nvidia.com/compute/cuda/repos/opensuse15/x86_64
      enabled=1
      gpgkey=file:///etc/pki/rpm-gpg/gpufleet-nvidia-driver.asc
      type=rpm-md
      autorefresh=1
      gpgcheck=1
      repo_gpgcheck=1
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "nvidia-compute-utils-G06": "580.178.04-1",
          "nvidia-open-driver-G06": "580.178.04-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.178.04"
      }
    /etc/modules-load.d/gpufleet-nvidia.conf: |
      # Managed by gpufleet.nvidia.
      nvidia
      nvidia-uvm
    /etc/pki/rpm-gpg/gpufleet-nvidia-toolkit.asc: example key
    /etc/zypp/repos.d/gpufleet-nvidia-toolkit.repo: |
      [gpufleet-nvidia-toolkit]
      name=NVIDIA toolkit
      baseurl=https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64
      enabled=1
      gpgkey=file:///etc/pki/rpm-gpg/gpufleet-nvidia-toolkit.asc
      type=rpm-md
      autorefresh=1
      gpgcheck=1
      repo_gpgcheck=1
      pkg_gpgcheck=0
    /var/lib/gpufleet/toolkit.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": null,
        "packages": {
          "libnvidia-container-tools": "1.20.0-1",
          "libnvidia-container1": "1.20.0-1",
          "nvidia-container-toolkit": "1.20.0-1",
          "nvidia-container-toolkit-base": "1.20.0-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "1.20.0"
      }
    /var/lib/gpufleet/devices.sh: |
      # Written by gpufleet.nvidia, which overwrites changes.
      set -e
      # This loads the driver and makes the GPUs' device nodes. Without a GPU there is nothing to describe.
      nvidia-smi -L | grep '^GPU ' || exit 0
      [ -d /sys/module/nvidia_uvm ] || modprobe nvidia-uvm
      /usr/bin/nvidia-ctk system create-dev-char-symlinks --create-all --create-device-nodes
      # MIG instances do not outlast a reboot, and the MIG manager makes them later.
      if [ "$(nvidia-smi --query-gpu=mig.mode.current --format=csv,noheader | sort -u)" = Enabled ] && ! nvidia-smi -L | grep -q '^ *MIG '; then
        rm -f /var/run/cdi/nvidia.yaml
        exit 0
      fi
      if [ -e /etc/nvidia-container-toolkit/nvidia-cdi-refresh.env ]; then set -a; . /etc/nvidia-container-toolkit/nvidia-cdi-refresh.env; set +a; fi
      /usr/bin/nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
    /etc/systemd/system/gpufleet-nvidia-devices.service: |
      # Written by gpufleet.nvidia, which overwrites changes.
      [Unit]
      Description=NVIDIA CDI spec and /dev/char links
      After=systemd-modules-load.service
      Before=containerd.service crio.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
      Before=k0sworker.service k0scontroller.service snap.microk8s.daemon-containerd.service
      RequiresMountsFor=/var/lib/gpufleet/devices.sh

      [Service]
      Type=oneshot
      TimeoutStartSec=120
      ExecStart=/bin/sh /var/lib/gpufleet/devices.sh

      [Install]
      WantedBy=multi-user.target
