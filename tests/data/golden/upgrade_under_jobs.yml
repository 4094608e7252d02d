shown: |2-

  NODES  SYSTEM        GPUS               DRIVER                TOOLKIT      DISRUPTION  STEPS
  a, b   ubuntu 24.04  1 x Hopper (2330)  host 580.178.04 open  host 1.20.0  reboot      13

  a, b: the driver's source is host (this collection installed the driver)
    - before the drain, compile the modules for 6.8.0-90-generic
    - cordon the node until it is verified
    - evict all pods but those of DaemonSets (with GPUs now: ml/train)
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reload the driver, because the open module 580.126.20 is loaded; reboot only if that fails
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links

  Using https://cluster.example:6443 as an identity that the server does not name
    The server's certificate is not verified.

  Order
    a (canary), then b

  Cluster https://cluster.example:6443 (v1.34.3): GPU Operator v26.7.0
    - create the namespace gpu-operator, to allow privileged pods
    - set nvidia.com/gpu.deploy.driver=false on a, b
    - set nvidia.com/gpu.deploy.container-toolkit=false on a, b
    - pin feature.node.kubernetes.io/pci-0302_10de.present=true on a, b, to keep their opt-outs
    Values: driver.enabled=false toolkit.enabled=false operator.upgradeCRD=false

  Images
    present  nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0
    present  nvcr.io/nvidia/gpu-operator:v26.7.0
    present  nvcr.io/nvidia/k8s-device-plugin:v0.20.0
    present  nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
    present  nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless

  WARNING drain_budget_waits on a, b
    A disruption budget cannot spare these pods just now: ml/train (budget ml/train).
    Fix: The drain waits up to gpu_drain_timeout. See why the budget's other pods are not Ready.

  Fingerprint sha256:a912823b911d85f00fcc51cca3171478e46018aa9214b46188cf9e721cd9cbe3

  The plan is in /playbooks/gpu-reports/plan.json
plan.json:
  format: 1
  action: provision
  component: gpu-operator
  values:
    driver:
      enabled: false
    toolkit:
      enabled: false
    operator:
      upgradeCRD: false
  cluster:
    server: https://cluster.example:6443
    nodes_file: null
    mode: helm
    version: v1.34.3
    chart_version: v26.7.0
    chart_sha256: null
    steps:
    - create the namespace gpu-operator, to allow privileged pods
    - set nvidia.com/gpu.deploy.driver=false on a, b
    - set nvidia.com/gpu.deploy.container-toolkit=false on a, b
    - pin feature.node.kubernetes.io/pci-0302_10de.present=true on a, b, to keep their opt-outs
    runtime_class: null
  releases: []
  images:
  - ref: nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - migManager
  - ref: nvcr.io/nvidia/gpu-operator:v26.7.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - Deployment/gpu-operator
    - validator
  - ref: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - devicePlugin
    - gfd
  - ref: nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - CUDA sample
  - ref: nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - dcgmExporter
  okd: null
  connection:
    server: https://cluster.example:6443
    identity: null
    verified: null
  batches:
  - hosts:
    - a
    canary: true
  - hosts:
    - b
    canary: false
  nodes:
  - name: a
    host: a
    system: ubuntu 24.04
    gpus:
    - '2330'
    driver:
      source: host
      branch: '580'
      version: 580.178.04
      kernel_module: open
    found_driver: 580.126.20
    toolkit:
      source: host
      version: 1.20.0
    reason: this collection installed the driver
    steps:
    - before the drain, compile the modules for 6.8.0-90-generic
    - cordon the node until it is verified
    - 'evict all pods but those of DaemonSets (with GPUs now: ml/train)'
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reload the driver, because the open module 580.126.20 is loaded; reboot only if that fails
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
    typed_steps:
    - kind: prebuild
      parameters:
        kernels:
        - 6.8.0-90-generic
      disruption: none
    - kind: cordon
      parameters: {}
      disruption: none
    - kind: evict_all
      parameters: {}
      disruption: none
    - kind: replace_set
      parameters:
        component: driver
        version: 580.178.04
        old: 580.126.20
        count: 2
      disruption: none
    - kind: build_module
      parameters:
        flavour: open
        kernels: 6.8.0-90-generic
      disruption: none
    - kind: reboot
      parameters: {}
      disruption: reboot
    - kind: run_service
      parameters:
        name: nvidia-persistenced
      disruption: none
    - kind: add_repository
      parameters:
        url: https://nvidia.github.io/libnvidia-container/stable/deb/amd64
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
    disruption: reboot
    talos: null
  - name: b
    host: b
    system: ubuntu 24.04
    gpus:
    - '2330'
    driver:
      source: host
      branch: '580'
      version: 580.178.04
      kernel_module: open
    found_driver: 580.126.20
    toolkit:
      source: host
      version: 1.20.0
    reason: this collection installed the driver
    steps:
    - before the drain, compile the modules for 6.8.0-90-generic
    - cordon the node until it is verified
    - 'evict all pods but those of DaemonSets (with GPUs now: ml/train)'
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reload the driver, because the open module 580.126.20 is loaded; reboot only if that fails
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
    typed_steps:
    - kind: prebuild
      parameters:
        kernels:
        - 6.8.0-90-generic
      disruption: none
    - kind: cordon
      parameters: {}
      disruption: none
    - kind: evict_all
      parameters: {}
      disruption: none
    - kind: replace_set
      parameters:
        component: driver
        version: 580.178.04
        old: 580.126.20
        count: 2
      disruption: none
    - kind: build_module
      parameters:
        flavour: open
        kernels: 6.8.0-90-generic
      disruption: none
    - kind: reboot
      parameters: {}
      disruption: reboot
    - kind: run_service
      parameters:
        name: nvidia-persistenced
      disruption: none
    - kind: add_repository
      parameters:
        url: https://nvidia.github.io/libnvidia-container/stable/deb/amd64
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
    disruption: reboot
    talos: null
  passed_by: []
  blockers: []
  warnings:
  - code: drain_budget_waits
    message: 'A disruption budget cannot spare these pods just now: ml/train (budget ml/train).'
    fix: The drain waits up to gpu_drain_timeout. See why the budget's other pods are not Ready.
    nodes:
    - a
    - b
  fingerprint: sha256:a912823b911d85f00fcc51cca3171478e46018aa9214b46188cf9e721cd9cbe3
  substance:
    format: 2
    fleet_size: 2
    targets:
      action: provision
      cluster: https://cluster.example:6443
      release: gpu-operator as gpu-operator/gpu-operator
      chart version: v26.7.0
      chart's SHA-256: null
    chart_values:
      driver.enabled: db8e9f63b4352213741664245224f8aa
      toolkit.enabled: db8e9f63b4352213741664245224f8aa
      operator.upgradeCRD: db8e9f63b4352213741664245224f8aa
    images:
      nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/gpu-operator:v26.7.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s-device-plugin:v0.20.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    steps:
    - 'label_object {"label": "pod-security.kubernetes.io/enforce=privileged", "target": "namespaces/gpu-operator"}'
    release_steps:
      gpu: []
    nodes:
    - names:
      - a
      - b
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
      - evict_all {}
      - 'replace_set {"component": "driver", "count": 2, "old": "580.126.20", "version": "580.178.04"}'
      - 'build_module {"flavour": "open", "kernels": "6.8.0-90-generic"}'
      - reboot {}
      - 'run_service {"name": "nvidia-persistenced"}'
      - 'add_repository {"url": "https://nvidia.github.io/libnvidia-container/stable/deb/amd64"}'
      - 'install_set {"component": "toolkit", "count": 4, "old": null, "version": "1.20.0"}'
      - 'add_handler_and_cdi {"path": "/etc/containerd/config.toml"}'
      - 'restart_runtime {"ends_pods": false, "runtime": "containerd"}'
      - 'renew_devices_at_boot {"with_spec": true}'
      - 'write_devices {"with_spec": true}'
      - 'label_node {"label": "nvidia.com/gpu.deploy.driver=false"}'
      - 'label_node {"label": "nvidia.com/gpu.deploy.container-toolkit=false"}'
      calls:
      - _driver_apply for the driver
      - _driver_build for the driver
      - _driver_commit for the driver
      - _node_files for the driver
      - _node_files for the runtime
      - _node_files for the toolkit
      - _package_apply for the toolkit
      - _package_fetch for the driver
      - _runtime_apply for the runtime
      - reboot for the driver
      - verify for the driver
      disruption: reboot
files on hosts:
  a:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": false,
          "outcome": {
            "has_returned": false,
            "previous": {
              "fabric": null,
              "found": {},
              "kernel_module": "open",
              "kernels": [
                "6.8.0-90-generic"
              ],
              "options": null,
              "others": {},
              "packages": {
                "libnvidia-compute-580": "580.126.20-1",
                "nvidia-dkms-580-open": "580.126.20-1"
              },
              "prebuilt": false,
              "source": "nvidia",
              "version": "580.126.20"
            }
          },
          "transaction": {
            "install": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1"
            ],
            "stored": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1"
            ],
            "uninstall": []
          },
          "way_back": {
            "fabric": null,
            "found": {},
            "kernel_module": "open",
            "kernels": [
              "6.8.0-90-generic"
            ],
            "options": null,
            "others": {},
            "packages": {
              "libnvidia-compute-580": "580.126.20-1",
              "nvidia-dkms-580-open": "580.126.20-1"
            },
            "prebuilt": false,
            "source": "nvidia",
            "version": "580.126.20"
          }
        },
        "format": 1,
        "has_returned": false,
        "previous": null
      }
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "libnvidia-compute-580": "580.178.04-1",
          "nvidia-dkms-580-open": "580.178.04-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.178.04"
      }
    /etc/apt/keyrings/gpufleet-nvidia-toolkit.asc: example key
    /etc/apt/sources.list.d/gpufleet-nvidia-toolkit.list: |
      deb [signed-by=/etc/apt/keyrings/gpufleet-nvidia-toolkit.asc] https://nvidia.github.io/libnvidia-container/stable/deb/amd64 ./
    /var/lib/gpufleet/toolkit.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {
          "libnvidia-compute-580": "580.126.20-1",
          "nvidia-dkms-580-open": "580.126.20-1"
        },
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
  b:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": false,
          "outcome": {
            "has_returned": false,
            "previous": {
              "fabric": null,
              "found": {},
              "kernel_module": "open",
              "kernels": [
                "6.8.0-90-generic"
              ],
              "options": null,
              "others": {},
              "packages": {
                "libnvidia-compute-580": "580.126.20-1",
                "nvidia-dkms-580-open": "580.126.20-1"
              },
              "prebuilt": false,
              "source": "nvidia",
              "version": "580.126.20"
            }
          },
          "transaction": {
            "install": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1"
            ],
            "stored": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1"
            ],
            "uninstall": []
          },
          "way_back": {
            "fabric": null,
            "found": {},
            "kernel_module": "open",
            "kernels": [
              "6.8.0-90-generic"
            ],
            "options": null,
            "others": {},
            "packages": {
              "libnvidia-compute-580": "580.126.20-1",
              "nvidia-dkms-580-open": "580.126.20-1"
            },
            "prebuilt": false,
            "source": "nvidia",
            "version": "580.126.20"
          }
        },
        "format": 1,
        "has_returned": false,
        "previous": null
      }
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "libnvidia-compute-580": "580.178.04-1",
          "nvidia-dkms-580-open": "580.178.04-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.178.04"
      }
    /etc/apt/keyrings/gpufleet-nvidia-toolkit.asc: example key
    /etc/apt/sources.list.d/gpufleet-nvidia-toolkit.list: |
      deb [signed-by=/etc/apt/keyrings/gpufleet-nvidia-toolkit.asc] https://nvidia.github.io/libnvidia-container/stable/deb/amd64 ./
    /var/lib/gpufleet/toolkit.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {
          "libnvidia-compute-580": "580.126.20-1",
          "nvidia-dkms-580-open": "580.126.20-1"
        },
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
