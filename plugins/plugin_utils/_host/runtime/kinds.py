"""The kinds of runtime, and which of a node's runtimes the kubelet uses."""

from __future__ import annotations

from dataclasses import dataclass

from ..._model.findings import Blocked, Finding
from ..._model.runtime_facts import Runtime, RuntimeFacts
from . import containerd_config as config


@dataclass(frozen=True)
class Kind:
    name: str
    is_distribution: bool = True
    # What else stops for a while when its unit restarts, on a worker and on a control plane node.
    restart_cost: tuple[str, str] = ("", "")
    # A multiple of gpu_runtime_timeout, for a unit that is ready only when its part of the cluster is.
    patience: int = 1
    # It takes this off a variable's name, and gives the variable to its containerd alone.
    proxy_prefix: str = ""


KUBELET, API_SERVER = "the kubelet", "the kubelet and this node's control plane"
SUPERVISOR = "the kubelet and the supervisor that agents connect to"
# From k3s's pkg/agent/containerd/containerd.go, which RKE2 shares, and k0s's pkg/supervisor/supervisor.go.
FOR_CONTAINERD = "CONTAINERD_"

# All their units have KillMode=process (MicroK8s: stop-mode sigterm), so pods outlive a restart. RKE2's control plane
# is static pods, but its supervisor, through which agents reach the cluster, is in the unit.
KINDS = {
    "containerd": Kind("containerd", is_distribution=False),
    "crio": Kind("CRI-O", is_distribution=False),
    "k3s": Kind("k3s", restart_cost=(KUBELET, API_SERVER), patience=5, proxy_prefix=FOR_CONTAINERD),
    "rke2": Kind("RKE2", restart_cost=(KUBELET, SUPERVISOR), patience=5, proxy_prefix=FOR_CONTAINERD),
    "microk8s": Kind("MicroK8s's containerd"),
    "k0s": Kind("k0s", restart_cost=(KUBELET, API_SERVER), patience=2, proxy_prefix=FOR_CONTAINERD),
}


def installed(facts: RuntimeFacts) -> dict[str, Runtime]:
    return ({"containerd": facts["containerd"]} if facts["containerd"]["version"] else {}) | facts["other_runtimes"]


def require_up(kind: str, runtime: Runtime, hint: str = "") -> None:
    if runtime["error"]:
        raise Blocked(Finding("runtime_down", runtime["error"], f"Repair {KINDS[kind].name} first{hint}."))


def choose(facts: RuntimeFacts, asked: str) -> tuple[str, Runtime]:
    runtimes = installed(facts)
    if asked != "auto" and asked not in runtimes:
        message = f"gpu_runtime_kind is {asked}, but the node has {' and '.join(runtimes) or 'no runtime'}."
        raise Blocked(Finding("unsupported_runtime", message, "Install it first, or set gpu_runtime_kind=auto."))
    kinds = [asked] if asked != "auto" else _likeliest(facts, runtimes)
    if not kinds:
        message = "containerd is not installed, nor CRI-O, k3s, RKE2, MicroK8s or k0s."
        raise Blocked(Finding("unsupported_runtime", message, "Install a runtime as for any Kubernetes node."))
    if len(kinds) > 1:
        message = f"The node has {' and '.join(kinds)}, and no running kubelet shows which one it uses."
        raise Blocked(Finding("runtime_ambiguous", message, f"Set gpu_runtime_kind to {' or '.join(kinds)}."))
    if external := runtimes[kinds[0]]["external"]:
        kinds = _serving(external, runtimes)
    return kinds[0], runtimes[kinds[0]]


def _likeliest(facts: RuntimeFacts, runtimes: dict[str, Runtime]) -> list[str]:
    """By the strongest evidence that there is. Files and sockets can outlive what made them; processes cannot."""
    kubelet = facts["kubelet"]
    distributions = [kind for kind in runtimes if KINDS[kind].is_distribution]
    if kubelet and kubelet["running"] and kubelet["socket"]:
        return _serving(kubelet["socket"], runtimes)
    for state in ("active", "enabled"):
        if kinds := [kind for kind in distributions if runtimes[kind].get(state)]:
            return kinds
    if kubelet and kubelet["socket"]:
        return _serving(kubelet["socket"], runtimes)
    # The containerd that comes with Docker has its CRI switched off.
    usable = [kind for kind, runtime in runtimes.items() if not runtime["error"] and not _has_cri_disabled(runtime)]
    return (
        [kind for kind in usable if runtimes[kind]["active"] or kind in distributions]
        or [kind for kind in usable if runtimes[kind]["enabled"]]
        or usable
        or list(runtimes)
    )


def _has_cri_disabled(runtime: Runtime) -> bool:
    return not runtime["live"] and any(config.disables_cri(file["text"]) for file in runtime["files"])


def _serving(socket: str, runtimes: dict[str, Runtime]) -> list[str]:
    if "cri-dockerd" in socket or "dockershim" in socket:
        message = f"The kubelet uses Docker, through {socket}, which is not supported."
        raise Blocked(Finding("unsupported_runtime", message, "Move the node to containerd or CRI-O."))
    kinds = [kind for kind, runtime in runtimes.items() if runtime["socket"] == socket]
    if not kinds:
        message = f"The kubelet uses {socket}, which is not the socket of a runtime that was found here."
        fix = "If it is a proxy for one, name that runtime in gpu_runtime_kind."
        raise Blocked(Finding("unsupported_runtime", message, fix))
    return [kind for kind in kinds if runtimes[kind]["active"]] or kinds
