"""Take the driver out of the running kernel, and bring back what depended on it."""

import contextlib
import json
import os
import time
from typing import Any, Dict, List, Optional

from .. import paths, smi
from ..atomic import write
from ..runtime import devices
from ..shell import NodeError, last_lines, read, run
from . import holders

FORMAT = 1
# Those that hold the driver, or set the GPUs up at boot. In the order in which they start.
UNITS = (
    *holders.DAEMONS[:3],
    *("nvidia-powerd", "nvidia-mig-manager", "nvidia-cdi-refresh", "gdrdrv", "gdrcopy"),
    *holders.DAEMONS[3:],
    "dcgm-exporter",
)
SECONDS = 900
# For a program that is just ending, or a monitor's short look.
PATIENCE_SECONDS = 5


def remove_modules() -> Optional[str]:
    """Returns the kernel's refusal. With rmmod, which goes by the loaded name, as Debian renames the files."""
    for name in holders.loaded_modules():
        done = run(["rmmod", name], SECONDS)
        if done.rc:
            return last_lines(done.text, 3)
    return None


def unload(own_units: List[str]) -> Optional[str]:
    """Returns why it could not."""
    units = _show([*UNITS, *own_units])
    if read(paths.RELOAD) is None:
        write(paths.RELOAD, json.dumps(_to_bring_back(units)).encode())
    # A site may have made its kubelet require one of them.
    for unit in reversed(list(filter(_is_running, units))):
        run(["systemctl", "stop", "--job-mode=ignore-dependencies", unit["Id"]], SECONDS)
    deadline, refusal = time.monotonic() + PATIENCE_SECONDS, remove_modules()
    while refusal and time.monotonic() < deadline:
        time.sleep(0.25)
        refusal = remove_modules()
    if refusal:
        names = sorted({it["name"] for it in holders.programs()}) + holders.foreign_modules()
        return refusal + (f" (held by {', '.join(names)})" if names else "")
    with contextlib.suppress(FileNotFoundError):
        os.remove(paths.OPTIONS_PENDING)
    return None


def _show(names: List[str]) -> List[Dict[str, str]]:
    said = run(["systemctl", "show", "--property=Id,ActiveState,UnitFileState,RequiredBy,BoundBy", "--", *names]).out
    return [dict(line.partition("=")[::2] for line in block.splitlines()) for block in said.split("\n\n") if block]


def _is_running(unit: Dict[str, str]) -> bool:
    return unit["ActiveState"] not in ("inactive", "failed")


def _to_bring_back(units: List[Dict[str, str]]) -> Dict[str, Any]:
    """As a boot would. A package's scripts stop its unit too, and with it those that require it."""
    allowed = [unit for unit in units if not unit["UnitFileState"].startswith("masked")]
    wanted = [unit for unit in allowed if _is_running(unit) or unit["UnitFileState"] == "enabled"]
    above = [name for unit in wanted for key in ("RequiredBy", "BoundBy") for name in unit[key].split()]
    wanted += filter(_is_running, _show(above) if above else [])
    names = [unit["Id"] for unit in wanted]
    # Without the daemon, a site has the driver's own persistence mode.
    may_ask = holders.DAEMONS[0] + ".service" not in names and os.path.isdir("/sys/module/nvidia")
    is_persistent = may_ask and smi.is_persistent()
    return {"format": FORMAT, "units": names, "modules": holders.loaded_modules(), "is_persistent": is_persistent}


def load(modules: List[str]) -> None:
    done = run(["modprobe", "--all", *modules], SECONDS)
    if done.rc:
        raise NodeError(f"Cannot load the modules: {last_lines(done.text, 3)}")


def bring_back(started: List[str]) -> List[str]:
    """Once the driver is loaded and `started` run. Returns what did not come back, which a boot would let pass too."""
    noted = json.loads(read(paths.RELOAD) or "{}")
    absent = [name for name in reversed(noted.get("modules", [])) if name not in holders.loaded_modules()]
    lost = [name for name in absent if run(["modprobe", name], SECONDS).rc]
    # UVM may have another device number now.
    run(["nvidia-modprobe", "--unified-memory", "--create-nvidia-device-file=0"])
    if noted.get("is_persistent"):
        run(["nvidia-smi", "-pm", "1"], SECONDS)
    for unit in (unit for unit in noted.get("units", []) if unit not in started):
        # IMEX is ready only once its peers are.
        if run(["systemctl", "start", *["--no-block"] * (unit == paths.IMEX_UNIT), unit], SECONDS).rc:
            lost.append(unit)
    if os.path.exists(devices.UNIT_LINK):
        devices.renew()
    with contextlib.suppress(FileNotFoundError):
        os.remove(paths.RELOAD)
    return lost
