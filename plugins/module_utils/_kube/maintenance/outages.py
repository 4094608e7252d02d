"""The GPU nodes that are out of service, without listing a large cluster's Nodes for each node that is admitted."""

from __future__ import annotations

import fcntl
import json
import time
from dataclasses import dataclass
from pathlib import Path

from ..._shared import label_selectors
from ..api.client import NODES, Api, Object, Selection
from ..nodes import projection
from ..nodes.projection import AT_REST, UPGRADE_STATE
from . import keep_off

# Those that are cordoned, that a run has taken, and that the operator has.
CORDONED = Selection(NODES, "spec.unschedulable=true")
LABELLED = (
    Selection(NODES, labels=",".join(f"{name}={value}" for name, value in keep_off.MARKS["labels"].items())),
    Selection(NODES, labels=f"{UPGRADE_STATE},{UPGRADE_STATE} notin ({','.join(filter(None, AT_REST))})"),
)
# Up to this size a cluster is listed at each look.
FEW_NODES = 100
# No selector finds a Node that is not Ready. Kubernetes itself takes 40 seconds or more to see that one is down.
CENSUS_SECONDS = 30


@dataclass(frozen=True)
class Fleet:
    # The Nodes that count even if they show no GPU.
    names: list[str]
    # Where the run's tasks share their last list of all Nodes.
    census: Path

    def out_of_service(self, api: Api) -> dict[str, str]:
        """Each with the reason."""
        with self.census.open("a+") as file:
            # One task lists them, and the others wait for that.
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            taken, unselected = json.loads(file.read() or "[0, null]")
            if unselected is None or time.monotonic() > taken + CENSUS_SECONDS:
                size, out = self._list(api)
                found = self._counted(out)
                unselected = self._counted([node for node in out if not _is_selected(node)])
                file.truncate(0)
                file.write(json.dumps([time.monotonic(), unselected]) if size > FEW_NODES else "")
                return found
        selected = [node for selection in (CORDONED, *LABELLED) for node in selection.read(api)]
        return dict(unselected) | self._counted(list(map(projection.project_node, selected)))

    def _list(self, api: Api) -> tuple[int, list[Object]]:
        size, out = 0, []
        for node in map(projection.project_node, api.each(NODES)):
            size += 1
            out += [node] if projection.why_out(node) else []
        return size, out

    def _counted(self, nodes: list[Object]) -> dict[str, str]:
        return projection.out_of_service({node["name"]: node for node in nodes}, self.names)


def _is_selected(node: Object) -> bool:
    selectors = (label_selectors.parse(selection.labels) for selection in LABELLED)
    return node["is_cordoned"] or any(label_selectors.matches(it, node["labels"]) for it in selectors)
