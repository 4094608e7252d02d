---
# For plan, doctor and audit. Every service account in the namespace gpufleet gets these rights.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: gpufleet}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: gpu-operator}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: nvidia-device-plugin}}

  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reader, namespace: gpufleet}

  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata: {name: reader, namespace: gpufleet, annotations: {kubernetes.io/service-account.name: reader}}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-read}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
      - {apiGroups: [""], resources: [pods, events], verbs: [list]}
      - {apiGroups: [""], resources: [pods/log], verbs: [get]}
      - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets], verbs: [get]}
      # What would hinder a drain.
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
      - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list]}
      # The charts' objects outside their namespace.
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
      - {apiGroups: [nvidia.com], resources: [clusterpolicies, nvidiadrivers, gpuclusters], verbs: [get, list]}
      - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules], verbs: [get]}
      - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, list]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [get]}
      # Whether this is OpenShift. A server refuses even what it does not have.
      - {apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [get], resourceNames: [version]}
      - {apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get], resourceNames: [driver-toolkit]}
      # The cluster's address ranges, which are read only with gpu_network_proxy.
      - {apiGroups: [""], resources: [services], verbs: [get], resourceNames: [kubernetes]}
      - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
      - {apiGroups: [crd.projectcalico.org], resources: [ippools], verbs: [list]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: gpufleet-read}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-read}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:gpufleet"}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-read-system}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
      # The address ranges again.
      - apiGroups: [""]
        resources: [configmaps]
        verbs: [get]
        resourceNames: [kubeadm-config, kube-proxy, coredns, rke2-coredns-rke2-coredns, cilium-config]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-read-system, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-read-system}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:gpufleet"}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: gpufleet-read-release}
    rules:
      # Helm keeps a release in Secrets.
      - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}
      - {apiGroups: [""], resources: [namespaces, serviceaccounts], verbs: [get]}
      - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets], verbs: [list]}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get]}
      - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, list]}
      # What the chart's values can turn on.
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get]}
      - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [get]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-read-release, namespace: gpu-operator}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-read-release}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:gpufleet"}]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: gpufleet-read-release, namespace: nvidia-device-plugin}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-read-release}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:gpufleet"}]
