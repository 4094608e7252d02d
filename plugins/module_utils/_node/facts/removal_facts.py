"""What removal needs to know beyond node_facts. _model/removal_facts.py describes it."""

import glob
import json
import os
import re
from typing import Any, Dict, List, Set

from .. import paths
from ..driver import holders
from ..packages import ledger, managers, openpgp, repository_files
from ..packages import removal as package_removal
from ..packages.manager import Manager
from ..packages.names import KERNEL
from ..record_format import UnreadableRecord
from ..runtime import change as runtime_change
from ..shell import read

# They outlive a run that is cut off: until the initramfs is rebuilt, and until the reboot.
INITRAMFS_PENDING = paths.STATE_DIR + "/initramfs-pending"
REBOOT_PENDING = "/run/gpufleet/removal-reboot-pending"
SERVICES = ("nvidia-imex.service", "nvidia-fabricmanager.service", "nvidia-persistenced.service")
# A kernel update brings these through a package of ours.
FOLLOWERS = re.compile(r"linux-(modules|objects|signatures)-nvidia-")


def gather() -> Dict[str, Any]:
    manager = managers.native_manager()
    try:
        added, originals = ledger.load(), runtime_change.originals()
    except UnreadableRecord:
        # The planner reports it, and plans nothing.
        added, originals = {}, []
    return {
        "has_state": os.path.isdir(paths.STATE_DIR),
        "originals": originals,
        "initramfs_pending": os.path.exists(INITRAMFS_PENDING),
        "reboot_pending": os.path.exists(REBOOT_PENDING),
        "gpu_users": _gpu_users(),
        "generated": [path for path in ledger.GENERATED if added and path not in added["found_files"]],
        **(_packages(manager, added) if manager else {"ours": [], "removable": [], "rpm_keys": {}}),
    }


def _record(path: str) -> Dict[str, Any]:
    """The planner reports a damaged one."""
    try:
        return dict(json.loads(read(path) or "{}"))
    except (ValueError, TypeError):
        return {}


def _packages(manager: Manager, added: Dict[str, Any]) -> Dict[str, Any]:
    installed, ours = manager.installed(), {*added.get("packages", ()), *added.get("coming", ())}
    records = [_record(paths.RECORD.format(component)) for component in ("driver", "toolkit")]
    # The record names the new driver from a change's first step, while the old one is still installed and held.
    records.append((_record(paths.PROGRESS).get("change") or {}).get("way_back") or {})
    members: Set[str] = set()
    for record in records:
        named = {*record.get("packages", ()), *filter(FOLLOWERS.match, installed if record.get("prebuilt") else ())}
        members |= named.difference(record.get("found") or ())
    # OFED also upgrades packages that were here before.
    of_ofed = _record(paths.RECORD.format("rdma")).get("packages", ())
    members |= ours.intersection(of_ofed)
    ours = {name for name in (ours | members) & installed.keys() if not KERNEL.match(name)}
    extras = ours - members
    wanted = {name for name in extras if installed[name]["held"]}
    if extras:
        wanted |= extras.intersection(added.get("automatic", [])) - ledger.automatic(manager)
    # No package says that it needs the headers or the compiler that DKMS builds it with.
    sources = {path.split("/")[4] for path in glob.glob("/var/lib/dkms/*/*/source")}
    if any(not name.startswith("nvidia") and f"{name}-dkms" not in members for name in sources):
        wanted |= {name for name in extras if "nvidia" not in name}
    return {
        "ours": sorted(ours),
        "removable": package_removal.removable(manager, ours - wanted),
        "rpm_keys": _rpm_keys(manager, added),
    }


def _rpm_keys(manager: Manager, added: Dict[str, Any]) -> Dict[str, List[str]]:
    """rpm names a key by its fingerprint, or by the end of it."""
    keys = [key for key in ledger.rpm_keys(manager) if key in added.get("rpm_keys", [])]
    found = {}
    for component in repository_files.COMPONENTS if keys else ():
        prints = openpgp.fingerprints(read(repository_files.files_of(manager.name, component).key) or "")
        found[component] = [key for key in keys if any(one.endswith(key.split("-")[2].upper()) for one in prints)]
    return found


def _gpu_users() -> List[str]:
    """The programs that have a GPU open, and that neither a drain nor stopping the driver's services ends."""
    lasting = (it for it in holders.programs() if not it["is_in_pod"] and it["unit"] + ".service" not in SERVICES)
    return sorted({it["name"] for it in lasting})
