"""The steps that keep the CDI spec and the /dev/char links in step with the driver."""

from __future__ import annotations

import shlex

from ....module_utils._node.runtime import devices
from ....module_utils._shared.steps import step
from ....module_utils._shared.versions import numbers
from ..._model.facts import NodeFacts
from ..._model.findings import Finding
from ..._model.work import Work
from ..packages import permissions

DEFAULT_CTK = "/usr/bin/nvidia-ctk"
# Before this, nvidia-ctk looks for a device name that drivers from 550 lack (internal/info/proc/devices).
CTK_SINCE = (1, 14, 6)

# The toolkit's nvidia-cdi-refresh.service is not enough: it comes only with 1.18, makes no links, and skips itself
# when the module has Debian's name. Nor is this unit ordered after it: in 1.19.0 that would be a cycle.
UNIT_TEXT = f"""\
# Written by gpufleet.nvidia, which overwrites changes.
[Unit]
Description=NVIDIA CDI spec and /dev/char links
After=systemd-modules-load.service
Before=containerd.service crio.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
Before=k0sworker.service k0scontroller.service snap.microk8s.daemon-containerd.service
RequiresMountsFor={devices.SCRIPT}

[Service]
Type=oneshot
TimeoutStartSec=120
ExecStart=/bin/sh {devices.SCRIPT}

[Install]
WantedBy=multi-user.target
"""


def _mig_guard(spec: str) -> str:
    """nvidia-ctk describes a GPU in MIG mode only by its instances, and fails if that leaves no device."""
    return f"""\
# MIG instances do not outlast a reboot, and the MIG manager makes them later.
if [ "$({shlex.join(devices.MIG_MODES)} | sort -u)" = Enabled ] && ! nvidia-smi -L | grep -q '^ *MIG '; then
  rm -f {shlex.quote(spec)}
  exit 0
fi"""


def _script(ctk: str, spec: str | None, guards_mig: bool = True) -> str:
    lines = [
        "# Written by gpufleet.nvidia, which overwrites changes.",
        "set -e",
        "# This loads the driver and makes the GPUs' device nodes. Without a GPU there is nothing to describe.",
        "nvidia-smi -L | grep '^GPU ' || exit 0",
        "[ -d /sys/module/nvidia_uvm ] || modprobe nvidia-uvm",
        f"{shlex.quote(ctk)} system create-dev-char-symlinks --create-all --create-device-nodes",
    ]
    if spec:
        lines += [_mig_guard(spec)] if guards_mig else []
        lines += [
            f"if [ -e {devices.REFRESH_SETTINGS} ]; then set -a; . {devices.REFRESH_SETTINGS}; set +a; fi",
            f"{shlex.quote(ctk)} cdi generate --output={shlex.quote(spec)}",
        ]
    return "\n".join(lines) + "\n"


def plan(work: Work, facts: NodeFacts, driver_changes: bool) -> None:
    toolkit, found = facts["toolkit"], facts["devices"]
    version = numbers(toolkit["ctk_version"] or "0")
    # Where there is no toolkit yet, one is about to be installed.
    if toolkit["runtime_binary"] and version < CTK_SINCE:
        message = f"nvidia-ctk is {toolkit['ctk_version'] or 'missing'}, so no CDI spec or /dev/char links are kept."
        fix = "Set gpu_toolkit_version to 1.14.6 or later."
        work.warnings.append(Finding("toolkit_old", message, fix))
        return

    ctk, smi = toolkit["ctk"] or DEFAULT_CTK, facts["driver"]["smi"]
    lacks_spec = not (found["has_spec"] or found.get("awaits_mig_instances"))
    is_behind = not found["has_links"] or bool(found["spec"] and (found["stale"] or lacks_spec))
    renews = facts["kernel"]["can_load_modules"] and (
        driver_changes or (is_behind and smi["gpus"] and not smi["error"])
    )

    wanted = {devices.SCRIPT: _script(ctk, found["spec"]), devices.UNIT: UNIT_TEXT}
    # The script of 1.0 is replaced when a run next needs it. A step for that alone would void 1.0's approvals.
    released = wanted | {devices.SCRIPT: _script(ctk, found["spec"], guards_mig=False)}
    with_spec = bool(found["spec"])
    what = "the CDI spec and the /dev/char links" if with_spec else "the /dev/char links"
    is_missing = found["files"] not in (wanted, released) or not found["enabled"]
    # systemd reads the unit at the next boot, so nothing needs a daemon-reload.
    if is_missing:
        work.do(step("renew_devices_at_boot", "renew {what} at every boot", with_spec=with_spec).noting(what=what))
    if is_missing or (renews and found["files"] != wanted):
        for path, content in wanted.items():
            work.write(path, content)
    permissions.restore(work, facts, wanted)
    if "files" in work.actions:
        work.actions.update(link={"path": devices.UNIT_LINK, "target": devices.UNIT}, folders=found["missing_folders"])

    if renews:
        work.do(step("write_devices", "write {what}", with_spec=with_spec).noting(what=what), renew_devices=True)
        for path in found["hand_made"] if found["spec"] else []:
            if path in found["stale"] or driver_changes:
                wording = "move {path} to {folder}, {condition} it is for another driver"
                moving = step("set_spec_aside", wording, path=path, folder=devices.SET_ASIDE)
                work.do(moving.noting(condition="since" if path in found["stale"] else "if"))
