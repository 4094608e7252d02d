"""What a plan will do, without what changes by itself: times, warnings, reasons, and the pods that happen to run."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from ....module_utils._shared import secrets
from ..._components.intent import OperatorPlan, helm_release
from ..._components.unread import LEFT_OUT, STRANGER
from ..._model.chart_values import lookup
from ..._model.facts import Cluster
from ..._settings import certificates
from ..._settings.settings import Settings

FORMAT = 1
# They decide what a step writes, or what a drain may cost, and the step's words do not show them.
OF_HOST = (
    *(f"driver_{name}" for name in ("key_fingerprint", "module_options", "package_source", "repository")),
    *("toolkit_key_fingerprint", "toolkit_repository", "runtime_default", "runtime_kind"),
    *(f"drain.{name}" for name in ("enabled", "wait_for", "delete_bare_pods", "delete_emptydir_data")),
    *("network.proxy", "network.no_proxy", "sharing.mig_profile", "sharing.replicas"),
)
# Steps that only keep a node safe through the others, or take up what a killed run had begun.
ROUTINE = re.compile(
    r"cordon the node|keep the cordon|pause NVIDIA's pods|wait for the run that|finish installing and holding"
    r"|(finish|verify) the change .*an earlier run|verify driver \S+, as the run"
    # It disturbs nothing, and an approval from 1.0 cannot name it.
    r"|have nvidia-persistenced turn persistence mode on"
)
PASSING = re.compile(r" \((with GPUs )?now: .*|(?<=^reboot), because .*")


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def of(
    plan: dict[str, Any],
    settings: Settings,
    hosts: Mapping[str, dict[str, Any]],
    cluster: Cluster | None,
    intent: OperatorPlan | None,
    fleet_size: int,
    is_rollback: bool,
) -> dict[str, Any]:
    """Secrets are already hidden in `plan` and in `hosts`, which has the settings of each host in the run."""
    intent, about = intent or OperatorPlan(), plan["cluster"] or {}
    release = helm_release(settings, plan["component"])
    steps = [
        f"label {target} {label}"
        for target, labels in intent.labels.items()
        if not target.startswith("nodes/")
        for label in _labels(labels)
    ]
    steps += [f"make the standalone device plugin {intent.plugin_state}"] if intent.plugin_state else []
    return {
        "format": FORMAT,
        "fleet_size": fleet_size,
        "aims": {
            "action": "rollback" if is_rollback else "provision",
            "cluster": cluster["server"] if cluster else None,
            "release": f"{plan['component']} as {release['namespace']}/{release['name']}" if about else None,
            "chart version": about.get("chart_version"),
            "chart's SHA-256": about.get("chart_sha256"),
            "gpu_max_unavailable": settings.max_unavailable,
            "gpu_network_ca_files": sorted(certificates.read(settings.network.ca_files)),
            # None holds a secret: gpu_okd_push_secret is a name, and a URL with a login is refused.
            **{f"gpu_okd_{name}": value for name, value in asdict(settings.okd).items() if name != "timeout"},
            **{f"gpu_olm_{name}": value for name, value in asdict(settings.olm).items()},
        },
        "chart_values": _digests(plan["values"]),
        "images": {image["ref"]: image["digest"] for image in plan["images"]},
        "steps": steps + (plan["okd"] or {}).get("steps", []),
        "release_steps": [step for step in about.get("steps", []) if step not in intent.steps],
        "nodes": _grouped({node["name"]: _node(node, hosts, intent) for node in plan["nodes"]}),
    }


def as_of_1_0(substance: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """As release 1.0, which hid less, would have made it. `values` have their secrets, so this is never stored."""
    now, then = (_digests(secrets.hide(values, rules=rules)) for rules in (secrets.RULES, secrets.RULES_1_0))
    differing = {path: found for path, found in then.items() if found != now[path]}
    return substance | {"chart_values": substance["chart_values"] | differing}


def _digests(values: dict[str, Any]) -> dict[str, str]:
    """A value can be a whole ConfigMap."""
    return {path: digest(value)[-32:] for path, value in _leaves(values)}


def by_name(substance: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: group for group in substance["nodes"] for name in group["names"]}


def _leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _labels(labels: Mapping[str, str | None]) -> list[str]:
    return [f"{key}-" if value is None else f"{key}={value}" for key, value in labels.items()]


def _node(node: dict[str, Any], hosts: Mapping[str, dict[str, Any]], intent: OperatorPlan) -> dict[str, Any] | None:
    target = f"nodes/{node['name']}"
    labels = _labels(intent.labels.get(target, {})) + _labels(intent.labels_after.get(target, {}))
    steps = [PASSING.sub("", step) for step in node["steps"] if not ROUTINE.match(step)]
    steps += [f"label it {label}" for label in labels]
    role = {LEFT_OUT: "left out", STRANGER: "stranger"}.get(node["reason"], "planned")
    if role == "stranger" and not steps:
        return None
    aims = {f"{part} {key}": value for part in ("driver", "toolkit") for key, value in node[part].items()}
    if role == "planned":
        aims["schematic"] = (node["talos"] or {}).get("schematic")
        aims |= {f"gpu_{path.replace('.', '_')}": lookup(hosts[node["host"]], path) for path in OF_HOST}
        # Only when it is set, since an approval from 1.0 cannot name it.
        if count := hosts[node["host"]]["verify_count"]:
            aims["gpu_verify_count"] = count
    return {"role": role, "aims": aims, "steps": steps, "disruption": node["disruption"]}


def _grouped(nodes: dict[str, dict[str, Any] | None]) -> list[dict[str, Any]]:
    """A fleet has few kinds of node, and this travels as a variable of every host."""
    groups: dict[str, dict[str, Any]] = {}
    for name in sorted(nodes):
        if node := nodes[name]:
            groups.setdefault(digest(node), {"names": [], **node})["names"].append(name)
    return list(groups.values())
