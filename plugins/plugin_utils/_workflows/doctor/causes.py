"""Causes, and how one folds into another that explains it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import TypedDict

from ..._images.cluster import grouped


class Layer(IntEnum):
    """In the order in which the parts need each other."""

    NODE = auto()
    INSTALLATION = auto()
    OPERATOR = auto()
    NFD = auto()
    POLICY = auto()
    PLATFORM = auto()
    HOST = auto()
    DRIVER = auto()
    TOOLKIT = auto()
    VALIDATION = auto()
    PLUGIN = auto()
    # Nothing waits for these.
    MONITORING = auto()
    # A node has no device plugin.
    NO_PLUGIN = auto()
    # It has one, and too few GPUs.
    SUPPLY = auto()
    WORKLOAD = auto()
    # What the cluster as a whole says: a policy that is not ready, or a pod that fits nowhere.
    SUMMARY = auto()
    # It does no harm yet.
    LATENT = auto()


class Certainty(IntEnum):
    # Mending anything else would not mend it, as with an image that does not exist.
    INDEPENDENT = auto()
    RECOGNISED = auto()
    UNRECOGNISED = auto()
    WAITING = auto()


def _from(first: Layer) -> frozenset[Layer]:
    return frozenset(layer for layer in Layer if first <= layer < Layer.LATENT)


NOT_DEPLOYED = frozenset((Layer.POLICY, Layer.NO_PLUGIN, Layer.SUMMARY))
EXPLAINS: dict[Layer, frozenset[Layer]] = {
    Layer.NODE: _from(Layer.OPERATOR) - {Layer.HOST},
    Layer.INSTALLATION: NOT_DEPLOYED | {Layer.OPERATOR},
    Layer.OPERATOR: NOT_DEPLOYED,
    Layer.NFD: NOT_DEPLOYED,
    Layer.POLICY: NOT_DEPLOYED - {Layer.POLICY},
    Layer.PLATFORM: _from(Layer.DRIVER),
    # A driver pod that names its own error has not failed because of the host.
    Layer.HOST: _from(Layer.TOOLKIT),
    Layer.DRIVER: _from(Layer.TOOLKIT),
    Layer.TOOLKIT: _from(Layer.VALIDATION),
    Layer.VALIDATION: _from(Layer.PLUGIN),
    Layer.PLUGIN: _from(Layer.NO_PLUGIN),
    Layer.MONITORING: frozenset(),
    Layer.NO_PLUGIN: _from(Layer.WORKLOAD),
    Layer.SUPPLY: _from(Layer.WORKLOAD),
}


class Image(TypedDict):
    ref: str
    tag_parts: list[dict[str, str]]
    labels_of: str | None


@dataclass
class Cause:
    code: str
    message: str
    fix: str
    layer: Layer
    nodes: list[str] = field(default_factory=list)
    # The first line also stands for it among another cause's effects.
    evidence: list[str] = field(default_factory=list)
    certainty: Certainty = Certainty.RECOGNISED
    # It explains trouble on other nodes than its own.
    is_global: bool = False
    # It is a fault only where something fails because of it.
    needs_effect: bool = False
    # It is not a fault in itself.
    needs_cause: bool = False
    # Causes with one code and one subject are one finding. By default, those with one message.
    subject: str = ""
    images: list[Image] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)

    @property
    def severity(self) -> str:
        return "warning" if self.layer is Layer.LATENT else "error"

    def explains(self, other: Cause) -> bool:
        if other.certainty is Certainty.INDEPENDENT:
            # The pods of a node that is down only show how they last were.
            return self.layer is Layer.NODE and other.layer in EXPLAINS[Layer.NODE]
        if self.needs_effect and not self.effects:
            # A suspicion is borne out only by a pod, and not by one that names an unrelated cause.
            is_open = other.certainty > Certainty.RECOGNISED or self.layer is not Layer.TOOLKIT
            if other.layer > Layer.WORKLOAD or other.layer in (Layer.NO_PLUGIN, Layer.SUPPLY) or not is_open:
                return False
        if other.layer in EXPLAINS.get(self.layer, ()):
            return True
        if self.layer is Layer.HOST and other.layer is Layer.DRIVER:
            return other.certainty > Certainty.RECOGNISED or other.code == self.code
        is_vaguer = other.certainty > max(self.certainty, Certainty.RECOGNISED) or other.certainty is Certainty.WAITING
        return self.layer is other.layer and self.layer <= Layer.PLUGIN and is_vaguer


def fold(candidates: list[Cause]) -> list[Cause]:
    """The root causes, first things first. Each of the others becomes an effect of the nearest that explains it."""
    roots: list[Cause] = []
    on_node: dict[str, list[Cause]] = defaultdict(list)
    everywhere: dict[tuple[str, Layer], Cause] = {}
    any_node: dict[Layer, Cause] = {}
    for found in sorted(candidates, key=lambda found: (found.layer, found.certainty)):
        near = [*(on_node[found.nodes[0]] if found.nodes else ()), *everywhere.values()]
        if found.layer >= Layer.NO_PLUGIN and not found.nodes:
            near = list(any_node.values())
        if explaining := [root for root in near if root.explains(found)]:
            cause = max(explaining, key=lambda root: (root.layer is Layer.NODE, root.layer))
            cause.effects += found.evidence[:1]
            any_node.setdefault(cause.layer, cause)
        elif not found.needs_cause:
            roots.append(found)
            for name in found.nodes:
                on_node[name].append(found)
            if found.is_global:
                everywhere.setdefault((found.code, found.layer), found)
            if not found.needs_effect:
                any_node.setdefault(found.layer, found)
    return _merged([root for root in roots if root.effects or not root.needs_effect])


def _merged(roots: list[Cause]) -> list[Cause]:
    groups = grouped(roots, lambda root: (root.code, root.subject or root.message + root.fix))
    merged = [
        replace(
            group[0],
            nodes=sorted({name for found in group for name in found.nodes}),
            evidence=list(dict.fromkeys(line for found in group for line in found.evidence)),
            effects=list(dict.fromkeys(line for found in group for line in found.effects)),
            images=list({image["ref"]: image for found in group for image in found.images}.values()),
        )
        for group in groups.values()
    ]
    return sorted(merged, key=lambda found: (found.layer, -len(found.nodes)))
