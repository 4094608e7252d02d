---
operator: {repository: "127.0.0.1:5000/nvidia", image: gpu-operator, upgradeCRD: true}
validator: {repository: "127.0.0.1:5000/nvidia", image: gpu-operator}
driver: {enabled: true, repository: "127.0.0.1:5000/nvidia", image: driver, version: "595.91.07"}
toolkit: {enabled: true, repository: "127.0.0.1:5000/nvidia/k8s", image: container-toolkit, version: v1.20.0}
devicePlugin: {enabled: true, repository: "127.0.0.1:5000/nvidia", image: k8s-device-plugin, version: v0.20.0}
dcgmExporter: {enabled: true, repository: "127.0.0.1:5000/nvidia/k8s", image: dcgm-exporter, version: "4.6.0"}
cdi: {enabled: true}
daemonsets:
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
nfd: {enabled: true}
node-feature-discovery:
  image: {repository: "127.0.0.1:5000/nfd/node-feature-discovery", tag: v0.19.0}
extraObjects: []
