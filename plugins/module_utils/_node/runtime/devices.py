"""The CDI specs and the /dev/char links, both of which depend on the loaded driver."""

import glob
import os
import re
import shutil
from typing import Any, Dict, List, Optional

from .. import paths, smi
from ..shell import NodeError, last_lines, read, read_word, run
from ..system import operating_system

SCRIPT = paths.STATE_DIR + "/devices.sh"
UNIT = "/etc/systemd/system/gpufleet-nvidia-devices.service"
UNIT_LINK = "/etc/systemd/system/multi-user.target.wants/gpufleet-nvidia-devices.service"
SET_ASIDE = paths.STATE_DIR + "/stale-cdi"

# These four are those of the toolkit's own nvidia-cdi-refresh.service, from 1.18.
REFRESH_SETTINGS = "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env"
SPEC_VARIABLE = "NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"
FLAGS_VARIABLE = "NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS"
DEFAULT_SPEC = "/var/run/cdi/nvidia.yaml"
# /dev/nvidiactl, whose numbers are fixed.
CONTROL_LINK = "/dev/char/195:255"
MIG_MODES = ["nvidia-smi", "--query-gpu=mig.mode.current", "--format=csv,noheader"]


def facts() -> Dict[str, Any]:
    settings = operating_system.parse_assignments(read(REFRESH_SETTINGS) or "")
    spec = settings.get(SPEC_VARIABLE) or DEFAULT_SPEC
    others = {path for pattern in ("yaml", "json") for path in glob.glob(f"/etc/cdi/*.{pattern}")} - {spec}
    hand_made = sorted(path for path in others if re.search(r"""kind["']?:\s*["']?nvidia\.com/gpu""", read(path) or ""))
    is_masked = os.path.realpath("/etc/systemd/system/nvidia-cdi-refresh.service") == os.devnull
    has_spec = "nvidia.com/gpu" in (read(spec) or "")
    return {
        "files": {path: read(path) for path in (SCRIPT, UNIT)},
        "enabled": os.path.islink(UNIT_LINK) and os.path.realpath(UNIT_LINK) == os.path.realpath(UNIT),
        "missing_folders": [
            folder for folder in map(os.path.dirname, (SCRIPT, UNIT_LINK)) if not os.path.isdir(folder)
        ],
        # Masking the toolkit's unit says that the site wants no generated spec.
        "spec": None if is_masked else spec,
        "has_spec": has_spec,
        "awaits_mig_instances": not has_spec and _awaits_mig_instances(),
        "feature_flags": settings.get(FLAGS_VARIABLE, "").replace(",", " ").split(),
        "has_links": os.path.lexists(CONTROL_LINK),
        "hand_made": hand_made,
        "stale": [path for path in [spec, *hand_made] if _is_stale(path)],
    }


def _awaits_mig_instances() -> bool:
    """Every GPU is in MIG mode, and none has an instance. The script makes the same test."""
    # Without the module, nvidia-smi would load it.
    if not os.path.isdir("/sys/module/nvidia") or set(run(MIG_MODES).out.splitlines()) != {"Enabled"}:
        return False
    return not smi.count_mig_devices(run(smi.LIST).out)


def _is_stale(path: str) -> bool:
    named = re.search(r"libcuda\.so\.(\d+\.[\d.]*\d)", read(path) or "")
    loaded = read_word("/sys/module/nvidia/version")
    return bool(named and loaded and named.group(1) != loaded)


def _state(spec: Optional[str]) -> List[Any]:
    return [spec and read(spec), sorted(glob.glob("/dev/char/*")), sorted(glob.glob("/etc/cdi/*"))]


def renew() -> bool:
    """Do now what the unit does at boot, and say whether that changed anything."""
    found = facts()
    before = _state(found["spec"])
    done = run(["sh", SCRIPT], timeout=120)
    if done.rc:
        raise NodeError(f"Cannot write the CDI spec and the /dev/char links. sh {SCRIPT} says:\n{last_lines(done.err)}")
    for path in found["hand_made"]:
        if found["spec"] and path in found["stale"]:
            os.makedirs(SET_ASIDE, exist_ok=True)
            shutil.move(path, os.path.join(SET_ASIDE, os.path.basename(path)))
    return _state(found["spec"]) != before
