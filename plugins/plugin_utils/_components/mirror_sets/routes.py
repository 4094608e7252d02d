"""Where CRI-O pulls an image from, under a cluster's mirror rules.

The rules become registries.conf as in openshift/runtime-utils (pkg/registries), and are read as in containers/image
(pkg/sysregistriesv2).
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.openshift.mirror_rules import KINDS
from ....module_utils._shared import reference
from ..._model.facts import Cluster

NEVER = "NeverContactSource"


@dataclass
class Scope:
    """One source, with what all the objects say of it."""

    # By "tag" and "digest", in the order that they are tried.
    mirrors: dict[str, list[str]] = field(default_factory=lambda: {"tag": [], "digest": []})
    # One flag for both kinds of pull.
    is_blocked: bool = False
    objects: list[str] = field(default_factory=list, compare=False)


Table = dict[str, Scope]


@dataclass(frozen=True)
class Route:
    # In full, and with either a tag or a digest.
    ref: str
    pulls: str
    source: str = ""
    scope: Scope = field(default_factory=Scope)
    # What follows the source in the reference.
    rest: str = ""

    @property
    def mirrors(self) -> list[str]:
        return [mirror + self.rest for mirror in self.scope.mirrors[self.pulls]]

    @property
    def rules(self) -> str:
        return " and ".join(self.scope.objects)

    @property
    def gap(self) -> str:
        """Why a rule for the image does not move this pull. Empty if it does, or there is none."""
        if not self.source or self.mirrors:
            return ""
        other = "digest" if self.pulls == "tag" else "tag"
        return f"The rule for {self.source} in {self.rules} covers only pulls by {other}, not by {self.pulls}."


def is_openshift(cluster: Cluster) -> bool:
    return any(found["kind"] == "ClusterVersion" for found in cluster["other_inputs"])


def objects_of(cluster: Cluster) -> list[Object]:
    live = cluster["mirror_rules"]
    return [found for found in (live["objects"] if live else cluster["other_inputs"]) if found["kind"] in KINDS]


def entries(found: Object) -> list[Object]:
    return list(found["spec"].get(KINDS[found["kind"]].key) or [])


def table(objects: Iterable[Object]) -> Table:
    scopes: Table = defaultdict(Scope)
    lists: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
    for found in objects:
        title = f"the {found['kind']} {found['metadata']['name']}"
        for entry in entries(found):
            source, mirrors = entry["source"], entry.get("mirrors") or []
            # An entry that names no other place is dropped, with its policy.
            if set(mirrors) - {source}:
                scope = scopes[source]
                scope.is_blocked |= entry.get("mirrorSourcePolicy") == NEVER
                scope.objects += [] if title in scope.objects else [title]
                lists[source, KINDS[found["kind"]].pulls].append(mirrors if source in mirrors else [*mirrors, source])
    for (source, pulls), orders in lists.items():
        merged = _merged(orders)
        scopes[source].mirrors[pulls] = merged[:-1] if merged[-1] == source else merged
    return dict(scopes)


def _merged(orders: list[list[str]]) -> list[str]:
    """One order that respects each list. Ties and contradictions are settled by the alphabet."""
    before: dict[str, set[str]] = {place: set() for order in orders for place in order}
    for order in orders:
        for first, second in pairwise(order):
            before[second].add(first)
    merged: list[str] = []
    queue: list[str] = []
    while waiting := sorted(before.keys() - set(merged)):
        queue += [place for place in waiting if place not in queue and before[place] <= set(merged)]
        merged.append(queue.pop(0) if queue else waiting[0])
    return merged


def rest_after(source: str, ref: str) -> str | None:
    start = f"[^/]*?{re.escape(source[1:])}" if source.startswith("*.") else re.escape(source)
    found = re.fullmatch(f"{start}([/:@].*)?", ref)
    return (found[1] or "") if found else None


def pulled_as(ref: str) -> str:
    """CRI-O drops a tag that stands beside a digest. Raises reference.Malformed."""
    image = reference.parse(ref)
    return f"{image.name}{'@' if image.digest else ':'}{image.pulled_as}"


def route(scopes: Table, ref: str) -> Route:
    """Only the longest source counts, even if it has no mirror for this kind of pull."""
    full = pulled_as(ref)
    pulls = "digest" if "@" in full else "tag"
    for source in sorted(scopes, key=len, reverse=True):
        if (rest := rest_after(source, full)) is not None:
            return Route(full, pulls, source, scopes[source], rest)
    return Route(full, pulls)
