"""Talos installers in a lock file, so that a site needs no Image Factory."""

from __future__ import annotations

import re

from ....module_utils._talos.discovery import Gpu, TalosFacts
from ..._host.talos import choice, installer
from ..._host.talos.installer import Target
from ..._model.facts import ClusterNode
from ..._model.findings import Blocked, Finding
from ..._model.lock_file import Installer, Lock
from ..._schematics import schematic
from ..._settings.settings import Settings
from ..._settings.talos import is_id

ASSUMED = Finding(
    "talos_installer_assumed",
    "Saved Nodes do not show the platform, Secure Boot, NVSwitches or GPU models. The installer is for bare metal "
    "without Secure Boot; site.yml refuses a node that it does not fit.",
    "Name the GPUs in gpu_driver_device_ids, more extensions in gpu_talos_schematic, or an image in "
    "gpu_talos_installer.",
)


def _base(settings: Settings, facts: TalosFacts) -> str | None:
    named = settings.talos.schematic
    if named is None:
        return facts.schematic_id
    return str(named) if is_id(named) else schematic.identify(schematic.canonical(schematic.parse(named)))


def facts_of_saved(node: ClusterNode, settings: Settings) -> TalosFacts:
    """Raises Blocked."""
    version = re.search(r"v\d+\.\d+\.\d+[^\s)]*", node["os_image"])
    if not version:
        message = f"The Node's OS image, {node['os_image']!r}, names no Talos version, so no installer can be chosen."
        raise Blocked(Finding("talos_unreadable", message, "Save the Nodes with their status."))
    return TalosFacts(
        version[0],
        node["architecture"] or "amd64",
        gpus=[Gpu("", device_id, None) for device_id in settings.driver_device_ids],
        schematic_id=node["annotations"].get("extensions.talos.dev/schematic"),
    )


def entry(target: Target, settings: Settings, facts: TalosFacts, factory: str) -> Installer | None:
    """A ready installer needs none: the site names it too."""
    base = _base(settings, facts)
    if not (target.driver and target.schematic_id and base):
        return None
    return Installer(
        *(target.ref, facts.version, facts.platform, facts.secure_boot, factory, base, target.schematic_id),
        *(target.driver.channel, target.driver.kernel_module, target.driver.version, target.all_extensions),
    )


def choose(lock: Lock, settings: Settings, facts: TalosFacts) -> Target:
    """Only one built on the node's own schematic will do, as an upgrade drops all else. Raises Blocked."""
    base, reasons = _base(settings, facts), []
    if not base:
        raise Blocked(installer.without_schematic())
    wanted = (facts.version, facts.platform, facts.secure_boot, base)
    for found in lock.talos:
        if (found.version, found.platform, found.secure_boot, found.base) != wanted:
            continue
        driver = choice.Driver(found.channel, found.kernel_module, found.driver_version)
        part = schematic.nvidia_part(found.extensions)
        if misfit := choice.misfit(driver, facts, choice.Asked.by(settings)):
            reasons.append(f" The one with driver {driver.version} does not fit: {misfit}.")
        elif facts.fabric and not part.fabric_manager:
            reasons.append(f" The one with driver {driver.version} has no Fabric Manager for its NVSwitches.")
        else:
            installer.require_same_signer(facts, found.factory)
            if settings.talos.schematic is None:
                verdict = installer.review_own(schematic.parse(facts.schematic_text), facts)
            else:
                kept = {"customization": {"systemExtensions": {"officialExtensions": found.extensions}}}
                verdict = installer.review_named(kept, facts)
            names = [name.rpartition("/")[2] for name in part.names]
            return Target(verdict.blockers, verdict.warnings, found.ref, found.schematic, driver, names)
    message = (
        f"{settings.mirror.lock_file} has no installer for this node: Talos {facts.version} on {facts.platform}, "
        f"{'with' if facts.secure_boot else 'without'} Secure Boot, from the schematic {base}.{''.join(reasons)}"
    )
    raise Blocked(Finding("not_locked", message, "Export from such a node, or with gpu_talos_installer on both sides."))
