shown: |2-

  NODES  SYSTEM        GPUS               DRIVER         TOOLKIT   DISRUPTION       STEPS
  a      ubuntu 24.04  1 x Hopper (2330)  operator auto  operator  runtime_restart  3

  a: the driver's source is operator (gpu_driver_source is operator)
    - block nouveau
    - send the image pulls of containerd through http://proxy.example:3128
    - restart containerd

  Using https://cluster.example:6443 as an identity that the server does not name
    The server's certificate is not verified.

  Cluster https://cluster.example:6443 (v1.34.3): GPU Operator v26.7.0
    - create the namespace gpu-operator, to allow privileged pods
    - set nvidia.com/device-plugin.config=gpufleet-shared-4 on a
    Values: driver.enabled=true driver.env.HTTP_PROXY=http://proxy.example:3128
      driver.env.HTTPS_PROXY=http://proxy.example:3128 driver.env.NO_PROXY=...
      driver.env.http_proxy=http://proxy.example:3128 driver.env.https_proxy=http://proxy.example:3128
      driver.env.no_proxy=... toolkit.enabled=true operator.upgradeCRD=false devicePlugin.config.create=true
      devicePlugin.config.name=gpufleet-device-plugin devicePlugin.config.data.gpufleet-shared-4=...

  Images
    present  nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0
    present  nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0
    present  nvcr.io/nvidia/driver:595.91.07-ubuntu24.04
    present  nvcr.io/nvidia/gpu-operator:v26.7.0
    present  nvcr.io/nvidia/k8s-device-plugin:v0.20.0
    present  nvcr.io/nvidia/k8s/container-toolkit:v1.20.0
    present  nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04
    present  nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless

  Fingerprint sha256:9484fe40ddeef1a309b541d95f66955fe2ba6d95ce99a6de7dd4eb332f8a0ef8

  The plan is in /playbooks/gpu-reports/plan.json
plan.json:
  format: 1
  action: provision
  component: gpu-operator
  values:
    driver:
      enabled: true
      env:
      - name: HTTP_PROXY
        value: http://proxy.example:3128
      - name: HTTPS_PROXY
        value: http://proxy.example:3128
      - name: NO_PROXY
        value: 10.0.0.0/8,127.0.0.0/8,.cluster.local,.svc,127.0.0.1,::1,localhost,cluster.example
      - name: http_proxy
        value: http://proxy.example:3128
      - name: https_proxy
        value: http://proxy.example:3128
      - name: no_proxy
        value: 10.0.0.0/8,127.0.0.0/8,.cluster.local,.svc,127.0.0.1,::1,localhost,cluster.example
    toolkit:
      enabled: true
    operator:
      upgradeCRD: false
    devicePlugin:
      config:
        create: true
        name: gpufleet-device-plugin
        data:
          gpufleet-shared-4: '{"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 4}]}}}'
  cluster:
    server: https://cluster.example:6443
    nodes_file: null
    mode: helm
    version: v1.34.3
    chart_version: v26.7.0
    chart_sha256: null
    steps:
    - create the namespace gpu-operator, to allow privileged pods
    - set nvidia.com/device-plugin.config=gpufleet-shared-4 on a
    runtime_class: null
  releases: []
  images:
  - ref: nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - driver.manager
  - ref: nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - migManager
  - ref: nvcr.io/nvidia/driver:595.91.07-ubuntu24.04
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - driver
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
  - ref: nvcr.io/nvidia/k8s/container-toolkit:v1.20.0
    status: present
    digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    components:
    - toolkit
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
  nodes:
  - name: a
    host: a
    system: ubuntu 24.04
    gpus:
    - '2330'
    driver:
      source: operator
      branch: null
      version: null
      kernel_module: auto
    found_driver: null
    toolkit:
      source: operator
      version: null
    reason: gpu_driver_source is operator
    steps:
    - block nouveau
    - send the image pulls of containerd through http://proxy.example:3128
    - restart containerd
    typed_steps:
    - kind: block_nouveau
      parameters: {}
      disruption: none
    - kind: set_proxy
      parameters:
        runtime: containerd
        url: http://proxy.example:3128
      disruption: none
    - kind: restart_runtime
      parameters:
        runtime: containerd
        ends_pods: false
      disruption: runtime_restart
    disruption: runtime_restart
    talos: null
  passed_by: []
  blockers: []
  warnings: []
  fingerprint: sha256:9484fe40ddeef1a309b541d95f66955fe2ba6d95ce99a6de7dd4eb332f8a0ef8
  substance:
    format: 2
    fleet_size: 1
    targets:
      action: provision
      cluster: https://cluster.example:6443
      release: gpu-operator as gpu-operator/gpu-operator
      chart version: v26.7.0
      chart's SHA-256: null
    chart_values:
      driver.enabled: ab3c0cdd90ad966bc43a45b44867e12b
      driver.env: 187a1d1b0bcb9feab4e140eda03aee1d
      toolkit.enabled: ab3c0cdd90ad966bc43a45b44867e12b
      operator.upgradeCRD: db8e9f63b4352213741664245224f8aa
      devicePlugin.config.create: ab3c0cdd90ad966bc43a45b44867e12b
      devicePlugin.config.name: 447ee2eeb89beecb27ed72c3515bacec
      devicePlugin.config.data.gpufleet-shared-4: 08c4d2c84a71b9af6cadd0e5285e209d
    images:
      nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/driver:595.91.07-ubuntu24.04: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/gpu-operator:v26.7.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s-device-plugin:v0.20.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s/container-toolkit:v1.20.0: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    steps:
    - 'label_object {"label": "pod-security.kubernetes.io/enforce=privileged", "target": "namespaces/gpu-operator"}'
    release_steps:
      gpu: []
    nodes:
    - names:
      - a
      role: planned
      targets:
        driver source: operator
        driver branch: null
        driver version: null
        driver kernel_module: auto
        toolkit source: operator
        toolkit version: null
        schematic: null
        gpu_sharing_replicas: 4
        gpu_network_no_proxy:
        - 10.0.0.0/8
        gpu_network_proxy: http://proxy.example:3128
      steps:
      - block_nouveau {}
      - 'set_proxy {"runtime": "containerd", "url": "http://proxy.example:3128"}'
      - 'restart_runtime {"ends_pods": false, "runtime": "containerd"}'
      - 'label_node {"label": "nvidia.com/device-plugin.config=gpufleet-shared-4"}'
      calls:
      - _driver_apply for the driver
      - _node_files for the driver
      - _runtime_apply for the runtime
      - verify for the driver
      disruption: runtime_restart
files on hosts:
  a:
    /etc/modprobe.d/gpufleet-nouveau.conf: |
      # Managed by gpufleet.nvidia.
      blacklist nouveau
      blacklist nova_core
      options nouveau modeset=0
