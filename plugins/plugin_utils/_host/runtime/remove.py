"""Undo gpu_runtime's edits, for every kind of runtime."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ....module_utils._node.runtime.toml_read import lookup
from ....module_utils._shared.steps import Step, step
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.removal_facts import HostState, Original
from ..._model.runtime_facts import Runtime
from ..._model.work import Work
from ..._settings.settings import Settings
from . import containerd_config as config
from . import kinds, network, toml_edit
from . import plan as provisioning
from .edits import HEADER

HINT = "Take the nvidia default out of the runtime's other files"


def deleting(paths: list[str]) -> Step:
    return step("delete_files", "delete {paths}", paths=[*paths])


def plan(work: Work, facts: NodeFacts, state: HostState, settings: Settings, toolkit_goes: bool) -> None:
    """Every installed runtime is looked at, as the kubelet may have moved to another since."""
    runtimes = kinds.installed(facts)
    for kind, runtime in runtimes.items():
        _plan_one(work, kind, runtime, state["originals"], settings, toolkit_goes)
    loaded = {file["path"] for found in runtimes.values() for file in (*found["files"], found["drop_in"]) if file}
    for path in sorted({original["path"] for original in state["originals"]} - loaded):
        message = f"No runtime reads {path} any more, so it is left as it is."
        work.warnings.append(Finding("left_behind", message, "If it still exists, take the nvidia handler out."))


def plan_network(work: Work, facts: NodeFacts, settings: Settings) -> None:
    """In the last restart that the runtime gets anyway, if it gets one."""
    nothing = network.Wanted()
    if not network.is_concerned(facts, nothing):
        return
    kind, runtime = "containerd", facts["containerd"]
    # Our files outlive a runtime that was uninstalled.
    if kinds.installed(facts):
        kind, runtime = kinds.choose(facts, settings.runtime_kind)
    restarts = [change for change in work.actions["runtime"] if change["kind"] == kind and change["restart"] == "unit"]
    if restarts:
        restarts[-1]["network"] = network.plan(work, facts, kind, runtime, nothing)
    elif change := provisioning.plan_network_alone(work, facts, kind, runtime, settings, nothing):
        work.actions["runtime"].append(change)


def _plan_one(
    work: Work, kind: str, runtime: Runtime, originals: list[Original], settings: Settings, toolkit_goes: bool
) -> None:
    name, live = kinds.KINDS[kind].name, runtime["live"]
    paths = {file["path"] for file in (*runtime["files"], runtime["drop_in"]) if file}
    originals = [original for original in originals if original["path"] in paths]
    edits = _edits(work, runtime, originals)
    if edits or originals:
        kinds.require_up(kind, runtime)
    texts = {file["path"]: file["text"] for file in (*runtime["files"], *edits)}
    has_handler = bool(live and "nvidia" in live["handlers"])
    if toolkit_goes:
        _judge_the_rest(work, name, runtime, list(filter(None, texts.values())), is_ours=bool(edits or originals))

    def undoing(file: dict[str, Any] | None, restart: str | None) -> dict[str, Any]:
        expected = {"default": True, "may_stay_default": not toolkit_goes}
        planned = provisioning.change(kind, runtime, settings, file, restart)
        return planned | {"undoes": True, "expected": expected, "hint": HINT}

    # A run that was cut off may have restored the file, and not restarted.
    if edits or (originals and has_handler):
        restart = provisioning.plan_restart(work, kind, runtime) if live else None
        if not edits:
            work.actions["runtime"].append(undoing(None, "unit"))
        work.actions["runtime"] += [undoing(edit, restart if edit is edits[-1] else None) for edit in edits]
    if toolkit_goes and has_handler and kind in provisioning.SELF_CONFIGURING:
        later = Work()
        work.actions["refresh"] = undoing(None, provisioning.plan_restart(later, kind, runtime))
        work.actions.update(later.actions)
        wording = "restart {runtime}{effects}; it then drops the handler that it added by itself"
        work.actions["refresh_step"] = replace(later.steps[0], kind="refresh_runtime", wording=wording)


def _edits(work: Work, runtime: Runtime, originals: list[Original]) -> list[dict[str, Any]]:
    """The last edit is undone first, so that each state on the way is one that has worked."""
    edits: list[dict[str, Any]] = []
    drop_in, files = runtime["drop_in"], {file["path"]: file for file in runtime["files"]}
    if drop_in and drop_in["text"].startswith(HEADER):
        work.do(deleting([drop_in["path"]]))
        edits.append({**drop_in, "text": None})
    for original in reversed(originals):
        if not (file := files.get(original["path"])) or not file["text"]:
            continue
        text = _restored(file["text"], original, runtime["version"] or "0.0")
        if text == file["text"]:
            continue
        kept = "" if text == original["text"] else ", keeping the edits that others have made since"
        work.do(step("restore_file", "restore {path}{kept}", path=file["path"]).noting(kept=kept))
        edits.append({**file, "text": text if text or original["existed"] else None})
    return edits


def _restored(text: str, original: Original, version: str) -> str:
    fix = "Take the nvidia handler out by hand, restart the runtime, and delete /var/lib/gpufleet/runtime.json."
    if original["text"] is None:
        raise Blocked(Finding("record_unreadable", f"The copy of the earlier {original['path']} is lost.", fix))
    keys = original["keys"]
    if keys is None:
        keys = ["default_runtime_name", *config.HANDLER_KEYS]
        keys += ["enable_cdi"] if config.release(version) >= config.CDI_SINCE else []
    try:
        return config.without_nvidia(text, original["text"], keys)
    except ValueError as error:
        raise Blocked(Finding("runtime_config", f"Cannot restore {original['path']}: {error}.", fix)) from error


def _cri_sections(texts: list[str]) -> list[Any]:
    try:
        plugins = [toml_edit.load(text).get("plugins", {}) for text in texts]
    except ValueError:
        return []
    return [lookup(table, "containerd") for found in plugins for table in found.values()]


def _judge_the_rest(work: Work, name: str, runtime: Runtime, texts: list[str], is_ours: bool) -> None:
    """The settings that are someone else's, and need the toolkit that is about to go."""
    sections = _cri_sections(texts)
    is_default = bool(runtime["live"] and runtime["live"]["default"] == "nvidia")
    named = [default for section in sections if (default := lookup(section, "default_runtime_name"))]
    if named[-1:] == ["nvidia"] or (is_default and not is_ours):
        message = f"Someone else has made nvidia the default of {name}, so no pod would start without the toolkit."
        work.blockers.append(Finding("runtime_config", message, f"{HINT}, and restart it."))
    elif any(lookup(section, "runtimes", "nvidia") for section in sections):
        message = f"{name} keeps an nvidia handler that is not ours, and that cannot work without the toolkit."
        work.warnings.append(Finding("left_behind", message, "Take it out of the runtime's files."))
    if is_default:
        work.actions["was_default"] = True
