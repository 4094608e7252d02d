"""Fabric Manager and NVSwitch."""

from __future__ import annotations

from ..reasons import NOT_THERE
from ..signature import Depth, Signature, codes, failure_of
from .cuda import STATUS

CAUSES = (
    Signature(
        "fabric_version_mismatch",
        "Fabric Manager's version differs from the driver's. The two must match exactly.",
        "Install both at one version, and hold them together: gpu_driver_version does so.",
        (
            r"update with matching nvidia driver package",
            r"fabric ?manager.{0,30}((?<!library )version mismatch|incompatible with the (installed )?driver)",
            r"version \S+ (dont|doesnt|does not) match with (the )?driver",
            r"ensure driver version matches nscq version",
        ),
    ),
    Signature(
        "fabric_no_nvswitch",
        "Fabric Manager found no NVSwitch. The host has none and does not need it, or is a B200-class system "
        "whose NVLink subnet manager (nvlsm) is missing.",
        "Check the machine's model: PCIe cards and GB200 trays need no Fabric Manager, so disable it there. On HGX "
        "B200 and later, install nvlsm and load ib_umad. In a VM, check that the switches were passed through.",
        (r"nv_warn_nothing_to_do", r"nvswitch driver failed with error: ?warning nothing to do"),
    ),
    Signature(
        "fabric_config_invalid",
        "Fabric Manager rejects its configuration file, or cannot read a file that it names.",
        "Restore the fabricmanager.cfg and topology files of this version. On Talos, take a newer extension.",
        (
            r"fabric manager config file item.*(invalid|missing)",
            r"(failed to|unable to|cannot) (open|parse|read) .{0,40}(fabric manager config|fabricmanager.cfg"
            r"|topology file)",
            rf"(fabricmanager\.cfg|nvswitch/\S+topology):? {NOT_THERE}",
        ),
    ),
    Signature(
        "fabric_needs_infiniband",
        "On NVLink 5 systems Fabric Manager reaches its switches through InfiniBand, and ib_umad, mlx5_ib, ibstat "
        "or nvlsm is missing.",
        "Install nvlsm, infiniband-diags and the kernel's extra modules, and load ib_umad at boot.",
        (
            r"ib_umad.{0,40}(not (been )?(loaded|found))",
            r"(ibstat|nvlsm)\S* (command )?(not found|no such file)",
            r"(cant|failed to) open umad port",
            rf"(/dev/infiniband|/sys/class/infiniband_mad)\S* {NOT_THERE}",
        ),
    ),
    Signature(
        "fabric_switch_failed",
        "Fabric Manager cannot open or configure all NVSwitches and GPUs.",
        "Check that lspci shows every GPU and NVSwitch, then reboot. /var/log/fabricmanager.log names the device.",
        (
            r"(request to query|failed to open handle to) nvswitch.*(failed|error)",
            r"(failed to|unable to) (configure|initialize|train) (\w+ ){0,4}(nvswitch|nvlink)",
            r"detected number of nvswitch(es)? (dont|does not) match",
            r"fabric manager.*failed to (allocate handle|acquire required privileges)",
            r"failed to open handle to nvswitch",
            r"(not all local fabric manager instances finished|fabric manager error handler is called)",
            r"failed to configure all the available gpus",
        ),
        explained_by=("fabric_no_nvswitch",),
        known_causes=(
            "the driver is not loaded",
            "a VM lacks some of them",
            "one is faulty",
        ),
    ),
)

SIGNATURES = (
    *CAUSES,
    Signature(
        "fabric_not_ready",
        "CUDA finds the system not ready (error 802), or Fabric Manager, which sets the NVLink fabric up, does not "
        "run.",
        "See whether the machine has NVSwitches. If so, run nvidia-fabricmanager at the driver's exact version, as "
        "gpu_driver_source: host does, until nvidia-smi -q shows the fabric as Completed. If not, it is not needed: "
        "for error 802, try nvidia_uvm's option uvm_disable_hmm: 1 in gpu_driver_module_options.",
        (
            r"system not yet initialized",
            r"(cuda_error_system_not_ready|cudaerrorsystemnotready)",
            r"(cuda|cuinit).{0,40}(error|returned|failure|code)[ :=]{1,3}802\b",
            r"fabric state ?: (in progress|not started)",
            r"(failed to start|unable to start service|job for) (nvidia.fabric ?manager)",
            r"nvidia-fabricmanager(.service)?:? (failed|is not running|(control|main) process exited.{0,40}failure)",
            r"fabric ?manager (is )?not (running|installed)",
            r"(error|code)[ :=]{1,3}802\b.{0,30}(system|cuda)",
            r"(system not ready|fabric\S* (is )?not (ready|initialized))\b.{0,20}(802|nvswitch|gpu)",
            STATUS + r"802(?!\d)",
            r"failed to bind nvlink sharp",
            r"configuration error in the fabric manager",
            r"fabricmanager\.service (not found|could not be found)",
            r"could not find the requested service nvidia-fabricmanager",
        ),
        Depth.EFFECT,
        explained_by=codes(CAUSES),
        known_causes=(
            "Fabric Manager is not installed, is stopped, or differs from the driver's version",
            "on B200 and later, nvlsm or the ib_umad module is missing",
            "a VM that has only some of the GPUs waits for its host's Fabric Manager, or an NVL72 rack for its "
            "switch trays",
            "the machine has no NVSwitch, and for error 802 there, the open module's HMM fails under KASLR",
        ),
    ),
    Signature(
        "fabric_failed",
        "Fabric Manager, or a program that asks about NVLink, failed.",
        "Read /var/log/fabricmanager.log, and Fabric in nvidia-smi -q. In a driver pod, try a newer "
        "gpu_driver_version: its start script must suit its Fabric Manager.",
        (r"unknown option: \S+fabricmanager\.cfg",),
        Depth.VAGUE,
        hints=failure_of(r"fabric.?manager|nvswitch|nvlsm|nvlink"),
    ),
)
