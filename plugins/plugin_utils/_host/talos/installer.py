"""The installer image that a node is upgraded to."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._registry import mirrors
from ....module_utils._shared import reference
from ....module_utils._talos.discovery import TalosFacts
from ..._images.registry_fixes import REGISTRY_FIXES
from ..._model.findings import Blocked, Finding, Verdict, some
from ..._schematics import schematic
from .choice import Driver

FACTORY_NAME = re.compile(r"(?:.*/)?(?:(?P<platform>\w+)-)?installer(?P<secure>-secureboot)?/(?P<id>[0-9a-f]{64})")
# The last that installs what machine.install.extensions names.
WITH_LISTED_EXTENSIONS = (1, 9)
PUBLIC_FACTORY = "factory.talos.dev"


@dataclass
class Target(Verdict):
    ref: str = ""
    # Unknown for a ready installer.
    schematic_id: str | None = None
    driver: Driver | None = None
    # NVIDIA's, by their short names, and all that the schematic names.
    extensions: list[str] = field(default_factory=list)
    all_extensions: list[str] = field(default_factory=list)


def ready_made(given: str, facts: TalosFacts) -> Target:
    """Its content shows only after the reboot, but its name may already rule it out."""
    image = reference.parse(given)
    named = FACTORY_NAME.fullmatch(image.repository)
    problem = None
    if image.tag and re.match(r"v?\d+\.\d+\.\d+", image.tag) and not _is_at(image.tag, facts.version):
        problem = f"is for Talos {image.tag}, and the node runs {facts.version}"
    elif named and bool(named["secure"]) != facts.secure_boot:
        problem = "is for Secure Boot, which is off" if named["secure"] else "is not for Secure Boot, which is on"
    elif named and named["platform"] not in (None, facts.platform):
        problem = f"is for the platform {named['platform']}, and the node's is {facts.platform}"
    elif named and named["id"] == facts.schematic_id:
        problem = "is the image that the node runs now, which does not have the right extensions"
    if problem:
        fix = "Name one that fits the node. Without a tag, it gets the node's version."
        raise Blocked(Finding("talos_installer_mismatch", f"gpu_talos_installer {given} {problem}.", fix))
    ref = given if image.tag or image.digest else f"{given}:{facts.version}"
    target = Target(ref=ref, schematic_id=named["id"] if named else None)
    if others := _other_extensions(facts):
        message = f"The upgrade keeps only what gpu_talos_installer holds, and the node has {some(others)}."
        target.warnings.append(Finding("talos_extensions_dropped", message, "Make sure that it has them too."))
    return target


def _is_at(tag: str, version: str) -> bool:
    return bool(re.match(rf"v?{re.escape(version.removeprefix('v'))}(?!\d)", tag))


def _other_extensions(facts: TalosFacts) -> list[str]:
    ours = schematic.nvidia_part(list(facts.extensions)).names
    return [name for name in facts.extensions if name not in ours]


def without_schematic() -> Finding:
    message = "The node's image is not from an Image Factory, so nothing says what a new one would have to keep."
    fix = "Give its extensions, kernel arguments and overlay in gpu_talos_schematic, or set gpu_talos_installer."
    return Finding("talos_custom_image", message, fix)


def unknown_schematic(schematic_id: str, factory: str) -> Finding:
    message = f"{factory} does not have the schematic {schematic_id}."
    fix = "Name the factory that has it in gpu_talos_factory, or give its content in gpu_talos_schematic."
    return Finding("talos_schematic_unknown", message, fix)


def require_same_signer(facts: TalosFacts, factory: str) -> None:
    """Each factory signs with its own key, and firmware that refuses an image may not fall back to the old one."""
    if facts.secure_boot and facts.built_by not in (None, factory.removesuffix(":443")):
        message = (
            f"Secure Boot is on, and the node's image is from {facts.built_by}, so its firmware may refuse one that "
            f"{factory} has signed."
        )
        fix = "Name the node's factory in gpu_talos_factory, or an image with a trusted key in gpu_talos_installer."
        raise Blocked(Finding("talos_signing_key", message, fix))


def review_own(base: dict[str, Any], facts: TalosFacts) -> Verdict:
    """Before building on the node's own schematic."""
    listed = schematic.nvidia_part(list(facts.extensions)).names
    if listed and not schematic.nvidia_part(base).names and facts.release <= WITH_LISTED_EXTENSIONS:
        message = (
            f"{some(list(listed))} did not come from the node's schematic, so an upgrade could install two drivers."
        )
        return Verdict([Finding("driver_conflict", message, "Take them out of machine.install.extensions first.")])
    return Verdict()


def review_named(base: dict[str, Any], facts: TalosFacts) -> Verdict:
    """Before building on gpu_talos_schematic."""
    verdict = Verdict()
    kept = {name.rpartition("/")[2] for name in schematic.official_extensions(base)}
    if dropped := [name for name in _other_extensions(facts) if name not in kept]:
        message = f"The node has {some(dropped)}, which gpu_talos_schematic does not name. The upgrade would drop that."
        verdict.warnings.append(Finding("talos_extensions_dropped", message, "Add what the node still needs."))
    if facts.secure_boot and not facts.schematic_id:
        message = "Secure Boot is on, and the node's image is custom, so its firmware may not trust the factory's key."
        fix = "If you enrolled a key of your own, sign an installer with it and set gpu_talos_installer."
        verdict.warnings.append(Finding("talos_custom_image", message, fix))
    return verdict


def unavailable(ref: str, status: str, cause: str, original: str) -> Finding:
    if status == "missing":
        check = "Check the schematic's extensions, or gpu_talos_installer."
        fix = check if original == ref else f"Copy {original} there."
        return Finding("image_missing", f"The installer {ref} does not exist. {cause}", fix)
    if status == "wrong_platform":
        fix = "Use an installer for the node's architecture. To a mirror, copy all architectures."
        return Finding("image_wrong_platform", f"The installer {ref} does not suit the node. {cause}", fix)
    fix = REGISTRY_FIXES[status].format(host=mirrors.host_of(ref))
    return Finding(f"image_{status}", f"Cannot check the installer {ref}. {cause}", fix)
