"""Find and check the installer for a Talos node, alternating between the planner and the Image Factory."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ....module_utils._registry import mirrors
from ....module_utils._talos.discovery import TalosFacts
from ....module_utils._talos.factory import Factory, FactoryError
from ..._components.images.lock_review import LockReview
from ..._host.talos import choice, installer
from ..._host.talos.installer import Target
from ..._model.facts import Cluster, PlannedImage
from ..._model.findings import Blocked, Finding, Verdict
from ..._model.node_plan import NodePlan
from ..._planner.mirror import talos as locked_talos
from ..._schematics import schematic
from ..._settings.settings import Settings
from ..._settings.talos import is_id


def find(settings: Settings, facts: TalosFacts) -> tuple[Target, PlannedImage]:
    """With its entry for plan.json. Raises Blocked."""
    try:
        factory = Factory(settings.talos.factory, settings.registries)
        locked = LockReview(settings)
        if settings.talos.installer:
            target = installer.ready_made(settings.talos.installer, facts)
        elif locked.lock:
            target = locked_talos.choose(locked.lock, settings, facts)
        else:
            target = _from_factory(factory, settings, facts)
        original, target.ref = target.ref, mirrors.rewrite(target.ref, settings.registry_mirrors)
        entry: PlannedImage = {
            "ref": target.ref,
            "status": "unchecked",
            "digest": None,
            "components": ["talos-installer"],
        }
        if settings.mirror.action == "export" and (built := locked_talos.entry(target, settings, facts, factory.host)):
            entry["built_for"] = asdict(built)
        if lacking := locked.lacking(target.ref):
            target.blockers += lacking
        elif settings.image_check != "skip":
            answer = factory.check_installer(target.ref, [facts.architecture])
            entry |= {"status": answer.status, "digest": answer.digest}
            target.blockers += locked.moved(target.ref, answer.digest)
            if answer.status != "present":
                found = installer.unavailable(target.ref, answer.status, answer.message, original)
                (target.blockers if settings.image_check == "strict" else target.warnings).append(found)
    except FactoryError as error:
        raise Blocked(Finding(error.code, error.message, error.fix)) from None
    except schematic.SchematicError as error:
        message = f"The node's schematic cannot be built on. {error}"
        raise Blocked(Finding("talos_schematic_unknown", message, "Or set gpu_talos_schematic.")) from None
    return target, entry


def add_to_saved(plans: list[NodePlan], cluster: Cluster, settings: Settings) -> None:
    """For an export, which cannot reach the site's nodes. Nodes that look alike ask the factory once."""
    found: dict[str, tuple[Target, PlannedImage]] = {}
    for plan in plans:
        try:
            facts = locked_talos.facts_of_saved(cluster["nodes"][plan.name], settings)
            if repr(facts) not in found:
                found[repr(facts)] = find(settings, facts)
        except Blocked as error:
            raise Blocked(*(finding.on(plan.name) for finding in error.findings)) from None
        target, entry = found[repr(facts)]
        plan.images.append(entry)
        plan.blockers += target.blockers
        plan.warnings += [] if settings.talos.installer else [locked_talos.ASSUMED]


def _from_factory(factory: Factory, settings: Settings, facts: TalosFacts) -> Target:
    installer.require_same_signer(facts, factory.host)
    base, verdict = _base(factory, settings, facts)
    has_manager = bool(facts.fabric) or schematic.nvidia_part(base).fabric_manager
    driver = choice.choose(facts, choice.Asked.by(settings), factory.extensions(facts.version), has_manager)
    wanted = schematic.with_nvidia(base, facts.version, driver.kernel_module, driver.channel, has_manager)
    # This stores a description, and changes nothing that exists. Only then can the image be checked.
    schematic_id = factory.register(schematic.canonical(wanted))
    return Target(
        verdict.blockers,
        verdict.warnings,
        factory.installer(schematic_id, facts.version, facts.platform, facts.secure_boot),
        schematic_id,
        driver,
        [name.rpartition("/")[2] for name in schematic.nvidia_part(wanted).names],
        schematic.official_extensions(wanted),
    )


def _base(factory: Factory, settings: Settings, facts: TalosFacts) -> tuple[dict[str, Any], Verdict]:
    named = settings.talos.schematic
    if named is not None:
        base = _fetch(factory, str(named)) if is_id(named) else schematic.parse(named)
        return base, installer.review_named(base, facts)
    if not facts.schematic_id:
        raise Blocked(installer.without_schematic())
    # What the node carries is trusted only if it is what its id stands for.
    is_whole = facts.schematic_text and schematic.identify(facts.schematic_text) == facts.schematic_id
    # A schematic can hold secrets, so the public factory is told only of one that it has already.
    is_carried = is_whole and factory.host != installer.PUBLIC_FACTORY
    base = schematic.parse(facts.schematic_text) if is_carried else _fetch(factory, facts.schematic_id)
    return base, installer.review_own(base, facts)


def _fetch(factory: Factory, schematic_id: str) -> dict[str, Any]:
    text = factory.schematic(schematic_id)
    if text is None:
        raise Blocked(installer.unknown_schematic(schematic_id, factory.host))
    return schematic.parse(text)
