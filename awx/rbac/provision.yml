---
# For site, verify, rollback and maintain, on top of read.yml.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: provisioner, namespace: gpufleet}

  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata: {name: provisioner, namespace: gpufleet, annotations: {kubernetes.io/service-account.name: provisioner}}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-provision}
    rules:
      # Labels, cordons and drains.
      - {apiGroups: [""], resources: [nodes], verbs: [patch]}
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      # The charts' objects outside their namespace.
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create, patch]}
      # Helm's validation, while the server does not yet describe a new kind.
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
      - apiGroups: [nvidia.com]
        resources: [clusterpolicies, nvidiadrivers, gpuclusters]
        verbs: [create, patch, update, delete]
      - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules], verbs: [create, patch, update, delete]}
      - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [create, patch, delete]}
      # The chart makes the operator's roles. With escalate and bind, this account can give itself any right.
      - apiGroups: [rbac.authorization.k8s.io]
        resources: [clusterroles]
        verbs: [list, watch, create, patch, delete, escalate, bind]
      - apiGroups: [rbac.authorization.k8s.io]
        resources: [clusterrolebindings]
        verbs: [list, watch, create, patch, delete]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: gpufleet-provision}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-provision}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-provision-system}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-provision-system, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-provision-system}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-provision-release}
    rules:
      # create takes effect only if you bind this role for the whole cluster.
      - {apiGroups: [""], resources: [namespaces], verbs: [create, patch]}
      - {apiGroups: [""], resources: [secrets], verbs: [create, patch, update, delete]}
      - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
      - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [create, patch, delete]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create, patch, delete, escalate, bind]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create, patch, delete]}
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, patch, delete]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, patch, delete]}
      - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [create, patch, delete]}
      # Helm watches the objects of its hooks.
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch, create, patch, delete]}
      - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
      # The CUDA sample, and restarting the MIG manager.
      - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-provision-release, namespace: gpu-operator}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-provision-release}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-provision-release, namespace: nvidia-device-plugin}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-provision-release}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]
