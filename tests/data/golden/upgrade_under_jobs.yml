shown: |2-

  NODES  SYSTEM        GPUS               DRIVER                TOOLKIT      DISRUPTION  STEPS
  a, b   ubuntu 24.04  1 x Hopper (2330)  host 580.178.04 open  host 1.20.0  reboot      12

  a, b: the driver's source is host (this collection installed the driver)
    - cordon the node until it is verified
    - evict all pods but those of DaemonSets (with GPUs now: ml/train)
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reboot, because the open module 580.126.20 is loaded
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

  Fingerprint sha256:76fabceba0e78f9676bdd3d5635f7ad0a18f9f53f76114503d0f2a2b91a09967

  The plan is in /playbooks/gpu-reports/plan.json
plan.json:
  format: 1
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
    version: v1.34.3
    chart_version: v26.7.0
    chart_sha256: null
    steps:
    - create the namespace gpu-operator, to allow privileged pods
    - set nvidia.com/gpu.deploy.driver=false on a, b
    - set nvidia.com/gpu.deploy.container-toolkit=false on a, b
    - pin feature.node.kubernetes.io/pci-0302_10de.present=true on a, b, to keep their opt-outs
    runtime_class: null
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
    - cordon the node until it is verified
    - 'evict all pods but those of DaemonSets (with GPUs now: ml/train)'
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reboot, because the open module 580.126.20 is loaded
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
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
    - cordon the node until it is verified
    - 'evict all pods but those of DaemonSets (with GPUs now: ml/train)'
    - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
    - build the open module for 6.8.0-90-generic
    - reboot, because the open module 580.126.20 is loaded
    - run nvidia-persistenced
    - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
    - install and hold toolkit 1.20.0 (4 packages)
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd
    - renew the CDI spec and the /dev/char links at every boot
    - write the CDI spec and the /dev/char links
    disruption: reboot
    talos: null
  blockers: []
  warnings:
  - code: drain_budget_waits
    message: 'A disruption budget cannot spare these pods just now: ml/train (budget ml/train).'
    fix: The drain waits up to gpu_drain_timeout. See why the budget's other pods are not Ready.
    nodes:
    - a
    - b
  fingerprint: sha256:76fabceba0e78f9676bdd3d5635f7ad0a18f9f53f76114503d0f2a2b91a09967
  substance:
    format: 1
    fleet_size: 2
    aims:
      action: provision
      cluster: https://cluster.example:6443
      release: gpu-operator as gpu-operator/gpu-operator
      chart version: v26.7.0
      chart's SHA-256: null
      gpu_max_unavailable: '1'
      gpu_network_ca_files: []
      gpu_okd_pool: gpu
      gpu_okd_image: null
      gpu_okd_push_image: null
      gpu_okd_push_secret: null
      gpu_okd_builder_image: null
      gpu_okd_headers_repository: null
      gpu_okd_fabric_manager: false
      gpu_olm_install: auto
      gpu_olm_catalog: null
      gpu_olm_channel: null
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
    - label namespaces/gpu-operator pod-security.kubernetes.io/enforce=privileged
    release_steps: []
    nodes:
    - names:
      - a
      - b
      role: planned
      aims:
        driver source: host
        driver branch: '580'
        driver version: 580.178.04
        driver kernel_module: open
        toolkit source: host
        toolkit version: 1.20.0
        schematic: null
        gpu_driver_key_fingerprint: null
        gpu_driver_module_options: {}
        gpu_driver_package_source: auto
        gpu_driver_repository: https://developer.download.nvidia.com/compute/cuda/repos
        gpu_toolkit_key_fingerprint: null
        gpu_toolkit_repository: https://nvidia.github.io/libnvidia-container
        gpu_runtime_default: false
        gpu_runtime_kind: auto
        gpu_drain_enabled: true
        gpu_drain_wait_for: null
        gpu_drain_delete_bare_pods: false
        gpu_drain_delete_emptydir_data: false
        gpu_network_proxy: null
        gpu_network_no_proxy: []
        gpu_sharing_mig_profile: null
        gpu_sharing_replicas: null
      steps:
      - evict all pods but those of DaemonSets
      - install and hold driver 580.178.04 in place of 580.126.20 (2 packages)
      - build the open module for 6.8.0-90-generic
      - reboot
      - run nvidia-persistenced
      - add the repository https://nvidia.github.io/libnvidia-container/stable/deb/amd64
      - install and hold toolkit 1.20.0 (4 packages)
      - add the nvidia handler and CDI to /etc/containerd/config.toml
      - restart containerd
      - renew the CDI spec and the /dev/char links at every boot
      - write the CDI spec and the /dev/char links
      - label it nvidia.com/gpu.deploy.driver=false
      - label it nvidia.com/gpu.deploy.container-toolkit=false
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
