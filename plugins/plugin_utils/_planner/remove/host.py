"""Undo the host roles: the runtime first, then the toolkit and the driver."""

from __future__ import annotations

import re
from collections.abc import Collection

from ....module_utils._node import paths
from ....module_utils._node.packages import repository_files
from ....module_utils._node.runtime import devices
from ....module_utils._shared.steps import step, worst
from ..._host import preconditions, reboot
from ..._host.driver import ownership
from ..._host.runtime import remove as runtime
from ..._model import records
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding, some
from ..._model.records import Record
from ..._model.removal_facts import HostState
from ..._model.work import Work
from ..._settings.settings import Settings

PARTS = ("runtime", "toolkit", "driver", "rdma")
# The packages without which the component is not there. For the driver, those with its kernel module.
CORE = {
    "toolkit": re.compile(r"^nvidia-container-toolkit(-base)?$"),
    "driver": re.compile(r"nvidia.*(dkms|kmod|kmp)|(kmod|dkms|modules|linux\d+)-nvidia|^nvidia(-open)?(-lts)?$"),
    "rdma": re.compile(r"^mlnx-of.*-dkms$"),
}
TOOLKITS = re.compile(r"nvidia-container")
NOUVEAU_FILES = (paths.NOUVEAU_BLOCK, paths.DRACUT_ITEMS)
IN_INITRAMFS = (*NOUVEAU_FILES, paths.MODULE_OPTIONS)


def plan(
    facts: NodeFacts,
    state: HostState,
    settings: Settings,
    parts: Collection[str] = PARTS,
    keeps_nouveau_out: bool = False,
    keeps_network: bool = False,
) -> Work:
    """The actions are for _node_remove. Raises Blocked."""
    if unreadable := preconditions.unreadable_records(facts, PARTS):
        raise Blocked(*unreadable)
    work = Work(actions={"runtime": [], "files": [], "records": [], "packages": [], "unhold": []})
    owned = {part: record for part in CORE if (record := records.read(facts, part))}
    fates = {part: _fate(work, part, record, state) if part in parts else "stays" for part, record in owned.items()}
    going = [part for part, fate in fates.items() if fate == "goes"]
    if "runtime" in parts:
        runtime.plan(work, facts, state, settings, "toolkit" in going)
        if not keeps_network:
            runtime.plan_network(work, facts, settings)
        _plan_devices(work, facts, state, going)
    if "driver" in going:
        _plan_stop(work, facts, state, settings)
    _plan_packages(work, facts, state, owned, fates)
    # A driver that was handed back has no record any more, and still needs these files.
    if "driver" in going or ("driver" in parts and not ownership.is_on_disk(facts, owned.get("driver"))):
        _plan_modprobe(work, facts, state, keeps_nouveau_out)
    if refresh := work.actions.pop("refresh_step", None):
        work.do(refresh)

    forgotten = [part for part in parts if fates.get(part) != "stays"]
    work.actions["records"] = [path for path in map(paths.RECORD.format, forgotten) if facts["files"][path] is not None]
    if set(parts) == set(PARTS) and not keeps_nouveau_out and facts["files"].get(paths.GPUS) is not None:
        work.actions["records"].append(paths.GPUS)
    if "rdma" in forgotten:
        work.actions["records"] += [
            it for it in (paths.RDMA_PROGRESS, paths.RDMA_PORTS) if facts["files"][it] is not None
        ]
    if state["has_state"] and len(forgotten) == len(PARTS) and not keeps_nouveau_out:
        work.do(step("delete_state", "delete {path}, with the records and stored packages", path=paths.STATE_DIR))
        work.actions["records"].append(paths.STATE_DIR)
    elif work.actions["records"]:
        work.do(runtime.deleting(work.actions["records"]))
    _plan_reboot(work, facts, state, settings, going)
    # GPU pods need the handler as much as the driver.
    if going or work.actions["runtime"]:
        work.disruption = worst(work.disruption, "drain")
    work.add(preconditions.of_removal(facts, work.actions))
    work.actions["gone"] = going
    work.actions["has_operators_driver"] = facts["driver"]["from_operator"]
    work.actions["ends_all_pods"] = work.disruption == "reboot" or bool(work.actions.get("ends_pods"))
    return work


def _fate(work: Work, part: str, record: Record, state: HostState) -> str:
    """It "goes", it "stays" ours for now, or it is "handed back" as it is."""
    earlier = [f"{name} {version}" for name, version in (record.found or {}).items() if CORE[part].search(name)]
    if earlier:
        message = f"The {part} {record.version} stays, no longer held, as it replaced an earlier one: {some(earlier)}."
        _keep(work, part, Finding("left_behind", message, "Go back to that one, or remove it, yourself."))
        return "handed back"
    if needed := [name for name in state["ours"] if CORE[part].search(name) and name not in state["removable"]]:
        message = f"The {part} stays, as a package that someone else installed needs {some(needed)}."
        _keep(work, part, Finding("left_behind", message, "Remove that package, and run again."))
        return "stays"
    if record.found is None:
        message = (
            f"The {part} was installed by a release that did not record dependencies, so only its own packages go."
        )
        fix = "Remove DKMS, the compiler and the kernel's headers yourself, if nothing needs them."
        work.warnings += [Finding("left_behind", message, fix)] if part == "driver" else []
    return "goes"


def _keep(work: Work, part: str, why: Finding) -> None:
    work.warnings.append(why)
    work.actions.setdefault("staying", {})[part] = [why.message, why.fix]


def _plan_devices(work: Work, facts: NodeFacts, state: HostState, going: list[str]) -> None:
    found = facts["devices"]
    if found["enabled"] or any(found["files"].values()):
        wording = "delete the unit that renews the CDI spec and the /dev/char links"
        work.do(step("delete_devices_unit", wording), put_back_specs=True)
        work.actions["files"] += [devices.UNIT_LINK, devices.UNIT, devices.SCRIPT]
    if going and found["spec"] and found["has_spec"]:
        work.do(runtime.deleting([found["spec"]]))
        work.actions["files"].append(found["spec"])
    if "toolkit" in going:
        work.actions["files"] += state["generated"]


def _is_loaded(facts: NodeFacts) -> bool:
    driver = facts["driver"]
    return bool(driver["loaded"]) and facts["kernel"]["can_load_modules"] and not driver["from_operator"]


def _plan_stop(work: Work, facts: NodeFacts, state: HostState, settings: Settings) -> None:
    unload = _is_loaded(facts) and not state["gpu_users"]
    stop = {"systemd": facts["systemd"], "unload": unload, "may_reboot": settings.allow_reboot}
    unloading = step("unload_driver", "stop the driver's services and unload it")
    work.do(unloading if unload else step("stop_driver", "stop the driver's services"), stop_driver=stop)


def _plan_packages(
    work: Work, facts: NodeFacts, state: HostState, owned: dict[str, Record], fates: dict[str, str]
) -> None:
    manager, installed = facts["packages"]["manager"] or "", facts["packages"]["installed"]
    kept = {name for part, record in owned.items() if fates[part] != "goes" for name in record.packages}
    members = {name for part, record in owned.items() if fates[part] == "goes" for name in record.packages}
    # Headers and build tools are the driver's, although none of its packages need them.
    leaving = set(state["ours"]) - kept if fates.get("driver") == "goes" and fates.get("rdma") != "stays" else members
    if fates.get("toolkit") != "goes":
        leaving = {name for name in leaving if not TOOLKITS.search(name)}
    if names := sorted(leaving.intersection(state["removable"])):
        what = " and ".join(f"{part} {owned[part].version}" for part, fate in fates.items() if fate == "goes")
        wording = "remove {sets} ({count} packages): {names:8}"
        work.do(step("remove_sets", wording, sets=what, count=len(names), names=names), packages=names)
    if needed := sorted(leaving.intersection(state["ours"]) - set(names)):
        message = f"These packages came with ours, and stay because something else now needs them: {some(needed)}."
        work.warnings.append(Finding("left_behind", message, ""))
    for part, record in owned.items():
        if fates[part] == "stays":
            continue
        work.actions["manager"] = manager
        work.actions["unhold"] += [name for name in record.packages if name in installed and installed[name]["held"]]
        moved = [f"{name} {old}" for name, old in (record.found or {}).items() if record.packages.get(name, old) != old]
        if moved and fates[part] == "goes":
            message = f"These were installed before, and stay at the {part}'s version. They were: {some(moved)}."
            work.warnings.append(Finding("left_behind", message, "Install those versions again, if you need them."))
    if released := sorted(set(work.actions["unhold"]) - set(names)):
        work.do(step("release_holds", "release the holds on {names:6}", names=released))
    for part in CORE if manager in repository_files.TEMPLATES else ():
        files = [path for path in repository_files.files_of(manager, part) if facts["packages"]["files"].get(path)]
        if files and fates.get(part) != "stays":
            work.do(step("remove_repository", "remove the {component}'s repository and key", component=part))
            work.actions["files"] += reversed(files)
            work.actions.setdefault("rpm_keys", []).extend(state["rpm_keys"].get(part, []))


def _plan_modprobe(work: Work, facts: NodeFacts, state: HostState, keeps_nouveau_out: bool) -> None:
    ours = [paths.MODULES_AT_BOOT, paths.MODULE_OPTIONS, paths.OPTIONS_PENDING, paths.RELOAD, paths.PERSISTENCE_DROP_IN]
    ours += [] if keeps_nouveau_out else NOUVEAU_FILES
    if files := [path for path in ours if facts["files"][path] is not None]:
        work.do(runtime.deleting(files))
        work.actions["files"] += files
    is_stale = state["initramfs_pending"] or set(files) & set(IN_INITRAMFS)
    if is_stale and facts["driver"]["initramfs_command"]:
        work.do(step("rebuild_initramfs", "rebuild the initramfs"), initramfs=facts["driver"]["initramfs_command"])


def _plan_reboot(work: Work, facts: NodeFacts, state: HostState, settings: Settings, going: list[str]) -> None:
    if state["reboot_pending"]:
        cause = "an earlier removal still owes it"
    elif work.actions.get("was_default"):
        # A container's shim calls the program that started it for every later exec and stop.
        cause = "nvidia is the default runtime, so every running container depends on the toolkit"
    elif "rdma" in going and facts["kernel"]["can_load_modules"]:
        cause = "the adapters go back to the kernel's own modules"
    elif "driver" in going and _is_loaded(facts) and state["gpu_users"]:
        cause = f"these programs hold the driver: {some(state['gpu_users'])}"
    else:
        return
    reboot.plan(work, settings, cause)
