---
# On top of provision.yml. With these, a node's waits end as soon as something changes. Without them, they poll.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-watch}
    rules:
      - {apiGroups: [""], resources: [nodes, pods], verbs: [watch]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: gpufleet-watch}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-watch}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-watch-system}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [watch]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-watch-system, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-watch-system}
    subjects: [{kind: ServiceAccount, name: provisioner, namespace: gpufleet}]
