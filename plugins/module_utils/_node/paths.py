"""The files that this collection keeps on a node. docs/formats.md describes the records."""

STATE_DIR = "/var/lib/gpufleet"
RECORD_FORMAT = 1
RECORD = STATE_DIR + "/{}.json"
PROGRESS_FORMAT = 1
PROGRESS = STATE_DIR + "/driver-progress.json"
GPUS = STATE_DIR + "/gpus.json"
PATCH = STATE_DIR + "/patch.json"
GRUB_DEFAULT = "/etc/default/grub.d/zz-gpufleet.cfg"
# In /run, so that the reboot removes it.
REBOOT_PENDING = "/run/gpufleet/reboot-pending"
# The kernel's log keeps the Xids that a reset has dealt with.
XIDS_BEFORE_RESET = "/run/gpufleet/xids-before-reset"
# With a folder of package files for each component.
STORE = STATE_DIR + "/packages"
BUILDS = STATE_DIR + "/builds"
ORIGINAL_CONTAINERD_CONFIG = STATE_DIR + "/containerd-original.toml"

NOUVEAU_BLOCK = "/etc/modprobe.d/gpufleet-nouveau.conf"
MODULE_OPTIONS = "/etc/modprobe.d/gpufleet-nvidia-options.conf"
# In /run, so that a reboot removes it, as a reload does.
OPTIONS_PENDING = "/run/gpufleet/module-options-pending"
# What a reload has stopped and unloaded. In /run, as a reboot brings all of that back.
RELOAD = "/run/gpufleet/reload.json"
DRACUT_ITEMS = "/etc/dracut.conf.d/gpufleet.conf"
MODULES_AT_BOOT = "/etc/modules-load.d/gpufleet-nvidia.conf"
PERSISTENCE_DROP_IN = "/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"

MANAGED_FILES = [NOUVEAU_BLOCK, DRACUT_ITEMS, MODULE_OPTIONS, OPTIONS_PENDING, MODULES_AT_BOOT, PROGRESS, GPUS] + [
    RECORD.format(component) for component in ("driver", "toolkit", "runtime")
]
MANAGED_FILES += [PERSISTENCE_DROP_IN, PATCH, RELOAD]

RDMA_UNIT = "/etc/systemd/system/gpufleet-rdma.service"
RDMA_PORTS, RDMA_PROGRESS = RECORD.format("ports"), RECORD.format("rdma-progress")
# In /run, so that the reboot removes it.
RDMA_REBOOT = "/run/gpufleet/ofed-pending"
IMEX_UNIT, IMEX_PEERS = "nvidia-imex.service", "/etc/nvidia-imex/nodes_config.cfg"
# IMEX has not read its new peers yet.
IMEX_PENDING = "/run/gpufleet/imex-pending"
RDMA_FILES = [RDMA_UNIT, RDMA_PORTS, RDMA_PROGRESS, RDMA_REBOOT, IMEX_PEERS, IMEX_PENDING, RECORD.format("rdma")]
MANAGED_FILES += RDMA_FILES
