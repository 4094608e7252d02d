"""Which modules are compiled before the drain."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils._shared.steps import routine
from ..._model.facts import NodeFacts
from ..._model.findings import Finding, some
from ..._model.node_plan import NodePlan
from ..._model.records import Record
from ..._model.work import Work
from ..._settings.settings import Settings

KIND = "prebuild"
# Ubuntu, and NVIDIA's first open rpms, keep the source apart from dkms.conf.
SOURCE = re.compile(r"nvidia.*((?<!no-)dkms|-source)|-driver-G\d+$")
# GPUDirect Storage's, which is compiled against the installed driver.
ADD_ON = "nvidia-fs-dkms"
TOOL = re.compile(r"(gcc|gcc-c\+\+|g\+\+|clang|lld|make|binutils|patch)(-?\d+)?=")


def plan(work: Work, facts: NodeFacts, settings: Settings, coming: Record, way_back: Record | None) -> None:
    """For a change that takes working GPUs out of service. A first installation has none."""
    wanted, is_built = _driver(coming), work.actions.get("build") or work.actions.get("stored")
    if not (wanted and is_built and work.disruption != "none") or settings.driver_build == "drained":
        return
    targets, is_serving = facts["kernel"]["targets"], bool(facts["driver"]["loaded"])
    hindrance = _hindrance(work) if is_serving else None
    kernels = [] if hindrance else [name for name in targets if _can_compile(facts, name)]
    order = {"manager": facts["packages"]["manager"], "kernels": kernels, "wanted": wanted}
    work.actions["builds"] = order | {"way_back": way_back and _driver(way_back)}
    if not is_serving:
        return
    if kernels:
        ahead = routine(KIND, "before the drain, compile the modules for {kernels}", kernels=kernels)
        work.steps.insert(0, ahead)
        work.actions["builds_first"] = True
    if late := [name for name in targets if name not in kernels]:
        message = f"The modules for kernel {some(late)} can be compiled only after the drain."
        fix = hindrance or "To have that done before, install DKMS, that kernel's headers and its compiler."
        work.warnings.append(Finding("builds_when_drained", message, fix))


def _hindrance(work: Work) -> str | None:
    """What to do, if the change itself leaves nothing to be compiled beforehand."""
    # With 32-bit libraries, the packages are not downloaded beforehand.
    if work.actions.get("install") and not work.actions.get("stored"):
        return "To have that done before, remove the driver's 32-bit libraries."
    # NVIDIA's open module needs a C++ compiler with some packages, which bring it along.
    coming = work.actions.get("download", {}).get("packages", [])
    if tools := [spec.partition("=")[0] for spec in coming if TOOL.match(spec)]:
        return f"To have that done before, first install or upgrade {some(tools)}."
    return None


def builders(nodes: list[NodePlan], order: list[str]) -> list[str]:
    """Of the hosts that look alike, the first to be changed, which is the idlest."""
    kinds = {
        node.host: repr((node.system, actions["builds"]))
        for node in nodes
        if "builds_first" in (actions := node.work["driver"].actions)
    }
    return list({kinds[host]: host for host in reversed(order) if host in kinds}.values())


def _driver(record: Record) -> dict[str, Any] | None:
    sources = [f"{name}={full}" for name, full in sorted(record.packages.items()) if SOURCE.search(name)]
    sources = [spec for spec in sources if not spec.startswith(ADD_ON)]
    return {"version": record.version, "sources": sources} if sources and not record.prebuilt else None


def _can_compile(facts: NodeFacts, kernel: str) -> bool:
    """Without the kernel's own compiler DKMS takes the default one, as the installation would, but for apt's."""
    compiler = facts["compilers"].get(kernel)
    comes_later = compiler and not compiler["is_installed"] and facts["packages"]["manager"] == "apt"
    return facts["driver"]["has_dkms"] and kernel in facts["kernel"]["with_headers"] and not comes_later
