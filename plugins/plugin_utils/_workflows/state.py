"""What the tasks of a run hand on to each other, in the variables that the roles register and in its journal.

A typed value travels as one JSON text, which Ansible neither walks nor templates.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from .._model.facts import Cluster
from .._model.findings import Finding, FindingData
from .._model.left import Left
from .._model.node_plan import NodePlan
from .._planner.lifecycle import Outcome, State
from .._planner.pace import Turn
from .._planner.reports.summary import Failure
from .._settings.values import Values
from . import stored_nodes
from .journal import Journal
from .run_plan import RunPlan
from .runner import Runner
from .typed import Typed, from_json, learn


class Checked(TypedDict):
    host: str
    # Without secrets. None if one is wrong.
    gpu: Values | None
    blockers: list[FindingData]
    cautions: list[FindingData]


@dataclass
class Survey:
    # Its shape is not checked again, as every host's task reads all of it.
    seen: Any = None
    problems: list[Finding] = field(default_factory=list)
    # Of any host, so that the cluster was not asked.
    has_bad_settings: bool = False
    # Where its Nodes are, once they have been taken out of it.
    nodes_folder: str | None = None

    def stored(self, scratch: Path) -> Survey:
        if not self.seen:
            return self
        folder = tempfile.mkdtemp(prefix="gpufleet-nodes-", dir=scratch)
        stored_nodes.store(Path(folder), self.seen["nodes"])
        return replace(self, seen=self.seen | {"nodes": {}}, nodes_folder=folder)

    @property
    def cluster(self) -> Cluster | None:
        return cast("Cluster | None", self.seen)


@dataclass
class Record:
    """Of a host's maintenance."""

    # It may have been made again meanwhile.
    plan: NodePlan
    # By stage.
    outcomes: dict[str, Outcome] = field(default_factory=dict)


RECORDS, TURNS = Journal("records", Record), Journal("turns", Turn)
FAILURES, LEFT = Journal("failures", Failure), Journal("left", Left)


def learn_types() -> None:
    learn(Survey, RunPlan, *(journal.kind for journal in (RECORDS, TURNS, FAILURES, LEFT)))


def pack(value: object) -> dict[str, str]:
    return {"typed": json.dumps(value, default=vars)}


def unpack(result: Any, kind: type[Typed]) -> Typed | None:
    return from_json(result["typed"], kind) if result and "typed" in result else None


def registered(runner: Runner, name: str, host: str | None = None) -> Any:
    """A host's result of an earlier task. None if it has none."""
    if host in (None, runner.host):
        return runner.variable(name) if name in runner.variables else None
    return runner.host_variables(str(host), [name]).get(name)


def hosts(runner: Runner, which: str = "ansible_play_batch") -> list[str]:
    return [f"{host}" for host in runner.variables[which]]


def pack_settings(checked: list[Checked]) -> dict[str, str]:
    """Each host's task reads all of it, so a host has only what differs from the first."""
    first: Values = next((host["gpu"] for host in checked if host["gpu"]), {})

    def own(values: Values) -> Values:
        # Not ==, for which 1 is true.
        return {name: value for name, value in values.items() if repr(value) != repr(first[name])}

    return pack([first, {host["host"]: {**host, "gpu": host["gpu"] and own(host["gpu"])} for host in checked}])


def _settings(runner: Runner) -> tuple[Values, dict[str, Checked]]:
    found = registered(runner, "__gpu_plan_settings")
    first, by_host = json.loads(found["typed"]) if found else ({}, {})
    return first, by_host


def settings_of(runner: Runner, host: str | None = None) -> Values:
    """Without secrets. Empty if one is wrong."""
    first, by_host = _settings(runner)
    return {} if (own := by_host[host or runner.host]["gpu"]) is None else first | own


def all_settings(runner: Runner) -> list[Checked]:
    first, by_host = _settings(runner)
    return [
        {**it, "gpu": None if it["gpu"] is None else first | it["gpu"]}
        for it in map(by_host.__getitem__, hosts(runner))
    ]


def survey(runner: Runner, for_one_host: bool = False) -> Survey:
    found = unpack(registered(runner, "__gpu_plan_survey"), Survey) or Survey()
    if found.nodes_folder:
        read = stored_nodes.OnDemand if for_one_host else stored_nodes.read_all
        found.seen["nodes"] = read(Path(found.nodes_folder))
    return found


def first_plans(runner: Runner) -> list[NodePlan]:
    found = (unpack(registered(runner, "__gpu_plan_node", host), NodePlan) for host in hosts(runner))
    return [plan for plan in found if plan]


def run_plan(runner: Runner) -> RunPlan:
    return cast(RunPlan, unpack(registered(runner, "__gpu_plan_fleet"), RunPlan))


def record(runner: Runner, host: str | None = None) -> Record:
    return RECORDS.get(runner, host) or Record(
        cast(NodePlan, unpack(registered(runner, "__gpu_plan_node", host), NodePlan))
    )


def keep(runner: Runner, found: Record) -> None:
    RECORDS.put(runner, found)


def left(runner: Runner, plan: RunPlan) -> dict[str, Left]:
    return plan.left | LEFT.all(runner)


def failures(runner: Runner, at_work: Collection[str] = ()) -> dict[str, Failure]:
    """With the turns that have broken off, as when a hook cannot reach its host. Those `at_work` may still go on."""
    turns = {host: turn for host, turn in TURNS.all(runner).items() if not (turn.is_over or host in at_work)}
    return {host: Failure(State.LOST.value, stage=turn.roll) for host, turn in turns.items()} | FAILURES.all(runner)


def unplanned(runner: Runner, planned: set[str]) -> tuple[list[str], list[str]]:
    """The other hosts of gpu_nodes, which a summary must still name: those out of reach, and those outside --limit."""
    others = [f"{host}" for host in runner.variables["groups"].get("gpu_nodes", []) if host not in planned]
    # Every host of the run has its settings checked, which takes no connection.
    in_run = _settings(runner)[1]
    return [host for host in others if host in in_run], [host for host in others if host not in in_run]
