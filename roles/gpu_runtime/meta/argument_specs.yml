---
argument_specs:
  main:
    short_description: Give the container runtime the nvidia handler and CDI
    options:
      gpu_runtime_default:
        description: >-
          Whether to make nvidia the default handler, so that pods need no runtimeClassName even without CDI. V(false)
          leaves the default as it is.
        type: bool
        default: false
      gpu_runtime_kind:
        description: The runtime to configure. V(auto) takes the one that the kubelet uses.
        type: str
        choices: [auto, containerd, crio, k3s, rke2, microk8s, k0s]
        default: auto
      gpu_runtime_timeout:
        description: Seconds for the runtime to answer after a restart, before the change is undone.
        type: int
        default: 60
