"""The steps of gpu_runtime."""

from __future__ import annotations

from typing import Any

from ....module_utils._node.facts.driver import OPERATOR_DRIVER_ROOT
from ....module_utils._node.runtime.change import shortfall
from ....module_utils._shared.steps import Step, step
from ..._model.chart_values import lookup
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.runtime_facts import Runtime
from ..._model.work import Work
from ..._settings.settings import Settings
from . import containerd_config as config
from . import devices, for_operator, kinds, network
from . import edits as runtime_edits
from .kinds import KINDS

# These write containerd's CRI table themselves, and TOML lets no template add to a table.
SELF_CONFIGURING = ("k3s", "rke2")


def usable(facts: NodeFacts, settings: Settings) -> tuple[str, Runtime]:
    kind, runtime = kinds.choose(facts, settings.runtime_kind)
    kinds.require_up(kind, runtime, "; see its disabled_plugins" if kind == "containerd" else "")
    if runtime["obstacle"]:
        raise Blocked(Finding("runtime_config", runtime["obstacle"]["message"], runtime["obstacle"]["fix"]))
    return kind, runtime


def expectation(facts: NodeFacts, kind: str, runtime: Runtime, settings: Settings) -> dict[str, Any]:
    since = config.CDI_BY_DEFAULT_SINCE if kind in SELF_CONFIGURING else config.CDI_SINCE
    return {
        "cdi": kind == "crio" or config.release(runtime["version"] or "0.0") >= since,
        "default": settings.runtime_default,
        # The others give all their handlers one cgroup driver.
        "systemd_cgroup": None if kind in ("crio", *SELF_CONFIGURING) else _kubelet_uses_systemd(facts, kind, runtime),
    }


def _kubelet_uses_systemd(facts: NodeFacts, kind: str, runtime: Runtime) -> bool | None:
    """None where nothing says, and the handler then follows the default one."""
    kubelet, live = facts["kubelet"], runtime["live"]
    # kubeadm's files need not name the socket, and say nothing of a distribution.
    if kubelet and (kubelet["socket"] == runtime["socket"] or not (kubelet["socket"] or KINDS[kind].is_distribution)):
        reported = live["cgroup_driver"] if live and kubelet["asks_runtime"] else None
        if driver := reported or kubelet["cgroup_driver"]:
            return driver == "systemd"
    if not live:
        return None
    # Where no handler has options, containerd 2 tells the kubelet to use systemd, and ours must not change that.
    uses_systemd = live["handlers"].get(live["default"], {}).get("systemd_cgroup") or live["cgroup_driver"] == "systemd"
    return True if uses_systemd else None


def plan(
    facts: NodeFacts,
    settings: Settings,
    toolkit_is_coming: bool,
    driver_changes: bool,
    wanted: network.Wanted | None = None,
    driver_source: str | None = None,
) -> Work:
    """Without `wanted`, the proxy and the CAs stay as they are."""
    kind, runtime = usable(facts, settings)
    if not facts["toolkit"]["runtime_binary"] and not toolkit_is_coming:
        message = "nvidia-container-runtime is not installed."
        raise Blocked(Finding("toolkit_missing", message, "Run gpu_toolkit first."))
    work = Work()
    if kind == "crio":
        _plan_low_level_runtime(work, facts, runtime)
    _plan_driver_root(work, facts, driver_source)
    if kind in SELF_CONFIGURING:
        _judge_cdi(work, kind, runtime, settings)
    reach = network.plan(work, facts, kind, runtime, wanted) if wanted else None
    _plan_handler(work, facts, kind, runtime, settings, reach)
    # The operator's driver is not there at boot, and its validator and device plugin make the links and the spec.
    if driver_source != "operator":
        devices.plan(work, facts, driver_changes)
    return work


def _plan_handler(
    work: Work, facts: NodeFacts, kind: str, runtime: Runtime, settings: Settings, reach: network.Change | None
) -> None:
    live, expected = runtime["live"], expectation(facts, kind, runtime, settings)
    binary = facts["toolkit"]["runtime_binary"] or config.NVIDIA_RUNTIME
    desired = runtime_edits.DesiredHandler(binary, expected["systemd_cgroup"], settings.runtime_default)
    file, text = runtime_edits.edit(kind, runtime, desired)
    falls_short = live is not None and bool(shortfall(live, expected))
    # A handler that the site has set up in its own way needs no drop-in of ours.
    is_served = bool(runtime["drop_in"] and not file["text"] and live and not falls_short)
    edits = text not in ("", file["text"]) and not is_served
    if edits and kind in SELF_CONFIGURING:
        work.do(step("default_handler", "make nvidia the default handler in {path}", path=file["path"]))
    elif edits and expected["cdi"] and kind != "crio":
        work.do(step("add_handler_and_cdi", "add the nvidia handler and CDI to {path}", path=file["path"]))
    elif edits:
        work.do(step("add_handler", "add the nvidia handler to {path}", path=file["path"]))
    for_network = bool(reach and reach["restarts"])
    restart = plan_restart(work, kind, runtime, for_network) if live and (edits or falls_short or for_network) else None
    if not (edits or restart or reach):
        return
    edited = {**file, "text": text} if text and not is_served else None
    work.actions["change"] = change(kind, runtime, settings, edited, restart, reach) | {"expected": expected}


def change(
    kind: str,
    runtime: Runtime,
    settings: Settings,
    file: dict[str, Any] | None,
    restart: str | None,
    reach: network.Change | None = None,
) -> dict[str, Any]:
    """For runtime_change, which also needs to be told what is `expected`."""
    return {
        "kind": kind,
        "name": KINDS[kind].name,
        "file": file,
        "main": runtime["files"][0]["path"] if runtime["binary"] else None,
        **{key: runtime.get(key) for key in ("binary", "generated", "socket", "unit")},
        "restart": restart,
        "hint": _hint(kind),
        "timeout": settings.runtime_timeout * KINDS[kind].patience,
        **({"network": reach} if reach else {}),
    }


def plan_restart(work: Work, kind: str, runtime: Runtime, for_network: bool = False) -> str:
    # k0s watches the folder of its drop-ins, but gets its environment from its unit.
    if kind == "k0s" and runtime["drop_in"] and not for_network:
        wording = "let k0s restart its containerd; pods, the kubelet and the control plane keep running"
        work.do(step("reload_k0s", wording).causing("runtime_restart"))
        return "by itself"
    cost = KINDS[kind].restart_cost[runtime["control_plane"]]
    effects = f", and with it {cost}" if cost else ""
    # CRI-O gives each container's monitor a scope of its own. containerd's shims stay in its unit.
    if ends_pods := kind != "crio" and runtime["kill_mode"] in ("control-group", "mixed"):
        effects += f"; this ends its pods, as {runtime['unit']} has KillMode={runtime['kill_mode']}"
        work.actions["ends_pods"] = True
    elif KINDS[kind].is_distribution:
        effects += "; pods keep running"
    restart = step("restart_runtime", "restart {runtime}{effects}", runtime=KINDS[kind].name, ends_pods=ends_pods)
    work.do(restart.noting(effects=effects).causing("drain" if ends_pods else "runtime_restart"))
    return "unit"


def _hint(kind: str) -> str:
    if kind in SELF_CONFIGURING:
        return "Its unit's PATH must lead to nvidia-container-runtime, and no template or flag may say otherwise."
    if kind in ("crio", "k0s"):
        return "A later drop-in may override the setting."
    return "A file that it imports may override the setting."


def _plan_low_level_runtime(work: Work, facts: NodeFacts, runtime: Runtime) -> None:
    """CRI-O's packages keep crun and runc outside PATH, where NVIDIA's runtime does not look."""
    toolkit, live = facts["toolkit"], runtime["live"]
    path = runtime["model"].get("runtime_path") or (live and live["handlers"].get(live["default"], {}).get("binary"))
    if path and not toolkit["finds_low_level"] and "nvidia" not in path and path not in toolkit["low_level"]:
        letting = step("low_level_runtime", "let nvidia-container-runtime use {path}", path=path)
        _configure_toolkit(work, facts, letting, f"nvidia-container-runtime.runtimes={path}")


def _plan_driver_root(work: Work, facts: NodeFacts, driver_source: str | None) -> None:
    """As NVIDIA's getting-started.rst has it, for a preinstalled toolkit."""
    root = OPERATOR_DRIVER_ROOT if driver_source == "operator" else "/"
    is_operators = facts["toolkit"]["driver_root"].rstrip("/") == OPERATOR_DRIVER_ROOT
    if driver_source in ("operator", "host") and is_operators != (driver_source == "operator"):
        pointing = step("driver_root", "let nvidia-container-runtime look for the driver in {path}", path=root)
        _configure_toolkit(work, facts, pointing, f"nvidia-container-cli.root={root}")


def _configure_toolkit(work: Work, facts: NodeFacts, planned: Step, setting: str) -> None:
    start = [facts["toolkit"]["ctk"] or devices.DEFAULT_CTK, "config", "--in-place"]
    work.do(planned, toolkit_command=[*work.actions.get("toolkit_command", start), "--set", setting])


def _judge_cdi(work: Work, kind: str, runtime: Runtime, settings: Settings) -> None:
    """The cluster's stage takes every containerd 1.7 to have CDI."""
    live = runtime["live"]
    if not live or live["cdi"] or lookup(settings.operator_values, "cdi.enabled") is False:
        return
    if config.CDI_SINCE <= config.release(runtime["version"] or "0.0") < config.CDI_BY_DEFAULT_SINCE:
        message = f"This {KINDS[kind].name} has containerd 1.7 with CDI off, and no setting to switch it on."
        fix = "Upgrade to v1.31.6, v1.32.2 or later, or set cdi.enabled to false in gpu_operator_values."
        (work.blockers if settings.cluster_enabled else work.warnings).append(Finding("cdi_unsupported", message, fix))


def suits_operator(facts: NodeFacts) -> bool:
    """Whether the operator's toolkit finds this runtime with the chart's default values."""
    try:
        return not for_operator.needed(*kinds.choose(facts, "auto"))
    except Blocked:
        return not facts["other_runtimes"]


def plan_for_operator(facts: NodeFacts, settings: Settings, wanted: network.Wanted | None = None) -> Work:
    if wanted and not network.is_concerned(facts, wanted):
        wanted = None
    if not settings.cluster_enabled and not wanted:
        return Work()
    try:
        kind, runtime = kinds.choose(facts, settings.runtime_kind)
    except Blocked:
        if facts["other_runtimes"] or settings.runtime_kind != "auto":
            raise
        # The operator looks after a plain runtime by itself, and that includes Docker.
        return Work(warnings=[network.UNKNOWN_RUNTIME] if wanted else [])
    work = for_operator.plan(kind, runtime, settings) if settings.cluster_enabled else Work()
    if wanted and (planned := plan_network_alone(work, facts, kind, runtime, settings, wanted)):
        work.actions["change"] = planned
    return work


def plan_network_alone(
    work: Work, facts: NodeFacts, kind: str, runtime: Runtime, settings: Settings, wanted: network.Wanted
) -> dict[str, Any] | None:
    """A change that leaves the handlers as they are."""
    if not (reach := network.plan(work, facts, kind, runtime, wanted)):
        return None
    kinds.require_up(kind, runtime)
    restart = plan_restart(work, kind, runtime, for_network=True) if reach["restarts"] else None
    return change(kind, runtime, settings, None, restart, reach) | {"expected": None}


def reload_can_cut_gpus(facts: NodeFacts) -> bool:
    """Under systemd cgroups, a daemon-reload takes away the devices that were not given through CDI."""
    lives = [runtime["live"] for runtime in kinds.installed(facts).values()]
    return any(handler["systemd_cgroup"] for live in lives if live for handler in live["handlers"].values())
