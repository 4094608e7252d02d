"""The Node labels that the operator reads (controllers/state_manager.go)."""

from __future__ import annotations

NFD = "feature.node.kubernetes.io/"
KERNEL = f"{NFD}kernel-version.full"
OS_ID = f"{NFD}system-os_release.ID"
OS_VERSION = f"{NFD}system-os_release.VERSION_ID"
OSTREE_VERSION = f"{NFD}system-os_release.OSTREE_VERSION"
OPENSHIFT_VERSION = f"{NFD}system-os_release.OPENSHIFT_VERSION"
GPU_FOUND = (f"{NFD}pci-10de.present", f"{NFD}pci-0300_10de.present", f"{NFD}pci-0302_10de.present")
# A plan's OS_ID for a system that nothing has named yet.
UNKNOWN = "unknown"

KUBERNETES_OS = "kubernetes.io/os"

DEPLOY = "nvidia.com/gpu.deploy."
OPERANDS = f"{DEPLOY}operands"
GPU_PRESENT = "nvidia.com/gpu.present"
WORKLOAD = "nvidia.com/gpu.workload.config"
MIG_CAPABLE = "nvidia.com/mig.capable"
VGPU_HOST_DRIVER = "nvidia.com/vgpu.host-driver-version"
DRIVER_OWNER = "nvidia.com/gpu-operator.driver.owner"
