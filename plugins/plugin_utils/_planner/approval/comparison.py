"""Hold a run to the plan that was approved. It must have the same aims, and may have less left to do."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._components.unread import Asked
from ..._model.findings import Blocked, Finding, some
from ..._model.node_plan import NodePlan
from ..._model.work import DISRUPTIONS
from . import substance

AGAIN = "Run the plan again, and have that approved."
MISSING = Finding(
    "plan_not_approved",
    "gpu_plan_require_approval is true, and gpu_plan_approved is empty.",
    "Run the plan playbook first. A workflow hands its result on; otherwise set gpu_plan_approved to its plan.json.",
)
ROLE_ALONE = Finding(
    "plan_not_approved",
    "A role on its own plans too little to be held to an approved plan.",
    "Run site.yml, or unset gpu_plan_approved and gpu_plan_require_approval.",
)


@dataclass(frozen=True)
class Approved:
    fingerprint: str
    # None where only the fingerprint was given.
    substance: dict[str, Any] | None = None

    def planned(self) -> set[str]:
        """The nodes that some slice may change."""
        nodes = substance.by_name(self.substance) if self.substance else {}
        return {name for name, node in nodes.items() if node["role"] == "planned"}

    def asked(self) -> dict[str, Asked]:
        """For each Node of the plan's inventory, what a run that does not read its host needs to know."""
        nodes = substance.by_name(self.substance) if self.substance else {}
        return {
            name: Asked(
                **{key: node["aims"][f"driver {key}"] for key in ("source", "version", "kernel_module")},
                replicas=node["aims"].get("gpu_sharing_replicas"),
            )
            for name, node in nodes.items()
            if node["role"] != "stranger"
        }


def read(given: Any, directory: Path) -> Approved | None:
    """`given` is gpu_plan_approved. Raises Blocked."""
    if isinstance(given, str):
        given = given.strip()
    if given in (None, ""):
        return None
    if isinstance(given, str) and given.startswith("sha256:"):
        if not re.fullmatch("sha256:[0-9a-f]{64}", given):
            raise _unusable("is not a whole fingerprint")
        return Approved(given)
    if isinstance(given, str):
        given = _load(given, directory)
    if not isinstance(given, dict) or "fingerprint" not in given:
        raise _unusable("is not a plan with a fingerprint")
    if not given["fingerprint"]:
        raise _unusable("is a plan that was blocked, or made from saved Nodes")
    found = given.get("substance")
    if not isinstance(found, dict) or substance.digest(found) != given["fingerprint"]:
        raise _unusable("has been edited since it was made")
    if found.get("format") != substance.FORMAT:
        raise _unusable("was made by another release of this collection")
    return Approved(given["fingerprint"], found)


def _load(text: str, directory: Path) -> Any:
    try:
        return json.loads(text if text.startswith("{") else (directory / Path(text).expanduser()).read_bytes())
    except OSError as error:
        raise _unusable(f"names a file that cannot be read ({error.strerror})") from error
    except (ValueError, RuntimeError) as error:
        raise _unusable("is not JSON, or the path of a plan.json") from error


def _unusable(problem: str) -> Blocked:
    fix = "Give it the path of an unblocked plan.json, or that plan's fingerprint."
    return Blocked(Finding("plan_not_approved", f"gpu_plan_approved {problem}.", fix))


def differences(approved: Approved, now: dict[str, Any]) -> list[Finding]:
    then = approved.substance
    if (fingerprint := substance.digest(now)) == approved.fingerprint:
        return []
    if not then:
        message = f"The plan's fingerprint is {fingerprint}, and {approved.fingerprint} was approved."
        fix = f"{AGAIN} To see what differs, or to apply part of a plan, give its plan.json in gpu_plan_approved."
        return [Finding("plan_changed", message, fix)]
    # After these, the rest would be noise.
    if wrong := list(_changed(then["aims"], now["aims"], ("action", "cluster"))):
        return [Finding("plan_changed", text, AGAIN) for text in wrong]
    found = [Finding("plan_changed", text, AGAIN) for text in _of_cluster(then, now)]
    nodes = substance.by_name(then)
    for name, node in substance.by_name(now).items():
        found += [Finding("plan_changed", text, AGAIN, [name]) for text in _of_node(nodes.get(name), node)]
    return found


def of_replan(approved_nodes: list[dict[str, Any]], plan: NodePlan) -> list[Finding]:
    """For a host that is planned again in its turn. Its steps are whatever is left to reach the same versions."""
    then = substance.by_name({"nodes": approved_nodes}).get(plan.name)
    if not then:
        return []
    versions = {"driver version": plan.driver["version"], "toolkit version": plan.toolkit["version"]}
    known = {key: version for key, version in versions.items() if version and then["aims"].get(key)}
    texts = [*_changed(then["aims"], known), *_worse(then["disruption"], plan.disruption)]
    return [Finding("plan_changed", text, AGAIN) for text in texts]


def _worse(then: str, now: str) -> Iterator[str]:
    if DISRUPTIONS.index(now) > DISRUPTIONS.index(then):
        yield f"The disruption is {now}, and was approved as {then}."


def _changed(then: dict[str, Any], now: dict[str, Any], keys: tuple[str, ...] = ()) -> Iterator[str]:
    for key in keys or now:
        if then.get(key) != now[key]:
            old, new = (json.dumps(value) for value in (then.get(key), now[key]))
            yield f"{key if key.startswith('gpu_') else f'The {key}'} is {new}, and was approved as {old}."


def _added(then: list[str], now: list[str]) -> Iterator[str]:
    if steps := [step for step in now if step not in then]:
        yield f"These steps were not approved: {'; '.join(steps)}."


def _of_cluster(then: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    yield from _changed(then["aims"], now["aims"])
    old, new = then["chart_values"], now["chart_values"]
    if paths := sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path)):
        yield f"These values of the chart differ from the approved ones: {some(paths, 12)}."
    if refs := [ref for ref in now["images"] if ref not in then["images"]]:
        yield f"These images were not approved: {some(refs)}."
    if refs := [ref for ref, digest in now["images"].items() if then["images"].get(ref, digest) != digest]:
        yield f"These images do not have the digest that was approved: {some(refs)}."
    # Any change of a release brings all of it to the chart and values, from wherever another run has left it.
    yield from _added(then["steps"], now["steps"] + ([] if then["release_steps"] else now["release_steps"]))


def _of_node(then: dict[str, Any] | None, now: dict[str, Any]) -> Iterator[str]:
    if now["role"] == "planned" and (not then or then["role"] != "planned"):
        yield "The approved plan does not cover these nodes."
        return
    then = then or {"aims": {}, "steps": [], "disruption": "none"}
    if now["role"] == "planned":
        yield from _changed(then["aims"], now["aims"])
    yield from _worse(then["disruption"], now["disruption"])
    yield from _added(then["steps"], now["steps"])
