"""The steps that give a host's runtime the proxy and the CAs, or take them away."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import TypedDict

from ....module_utils._node import paths
from ....module_utils._node.network import state as network_state
from ....module_utils._shared.steps import routine, step
from ..._model.facts import Cluster, NodeFacts
from ..._model.findings import Blocked, Finding, some
from ..._model.runtime_facts import Network, Runtime
from ..._model.work import Work
from ..._settings import no_proxy
from ..._settings.settings import Settings
from .. import proxy
from .edits import HEADER
from .kinds import KINDS

UNKNOWN_RUNTIME = Finding(
    "network_not_applied",
    "The kubelet's runtime is not one that this collection configures, so it gets neither the proxy nor the CAs.",
    "Give them to it yourself.",
)


@dataclass(frozen=True)
class Wanted:
    """Without settings, nothing is: that undoes it all."""

    settings: Settings | None = None
    cluster: Cluster | None = None


class Change(TypedDict):
    # None deletes one. The proxy's login is a placeholder.
    files: dict[str, str | None]
    # The trust store whose bundle must be made anew.
    store: str | None
    reloads: bool
    restarts: bool
    # What the runtime must have in its environment after the restart.
    variables: dict[str, str]


def is_concerned(facts: NodeFacts, wanted: Wanted) -> bool:
    found, asked = facts["network"], wanted.settings and wanted.settings.network
    is_left = found["anchors"] or found["files"] or found["record"] or found["pending"] is not None
    return bool(is_left or (asked and (asked.proxy or asked.ca_files)))


def plan(work: Work, facts: NodeFacts, kind: str, runtime: Runtime, wanted: Wanted) -> Change | None:
    """Adds all steps but the restart."""
    if not is_concerned(facts, wanted):
        return None
    found, steps_before = facts["network"], len(work.steps)
    change: Change = {"files": {}, "store": None, "reloads": False, "restarts": False, "variables": {}}
    _plan_certificates(work, change, found, wanted.settings.network.certificates if wanted.settings else {})
    if wanted.settings and wanted.settings.network.proxy:
        inside = _plan_record(change, found, wanted.cluster)
        _plan_proxy(work, change, found, kind, runtime, wanted.settings, inside)
        if not wanted.cluster and _unit_file(runtime, network_state.VARIABLES) in change["files"]:
            _judge_unread_cluster(work, facts, kind, wanted.settings.network.no_proxy + inside["lasting"])
    elif found["files"] or found["record"]:
        work.do(step("remove_proxy", "take the proxy away from {runtime}", runtime=KINDS[kind].name))
        change["files"] |= dict.fromkeys([*found["files"], network_state.RECORD])
        change["restarts"] |= bool(found["files"])
    if found["pending"] is not None:
        work.do(routine("finish_network", "finish the change of the proxy and CAs that an earlier run began"))
        change["restarts"], change["store"] = True, found["store"]
    if len(work.steps) == steps_before:
        return None
    changes_unit = found["pending"] == network_state.RELOAD or any(
        path.endswith(network_state.DROP_IN) for path in change["files"]
    )
    change["reloads"] = facts["systemd"] and changes_unit
    change["restarts"] &= bool(runtime["live"])
    if change["reloads"]:
        work.actions["reloads_systemd"] = True
    if wanted.settings and wanted.settings.network.login:
        work.actions["needs_login"] = True
    return change


def _unit_file(runtime: Runtime, name: str) -> str:
    return f"{network_state.UNIT_FOLDER.format(runtime['unit'])}/{name}"


def _judge_unread_cluster(work: Work, facts: NodeFacts, kind: str, direct: list[str]) -> None:
    """A CNI plugin has the runtime's environment, and Calico's calls the API server for each new pod."""
    if no_proxy.has_address(direct):
        return
    message = (
        "This run does not read the cluster, so NO_PROXY lacks the range of its Services. "
        "Where the CNI plugin calls the API server, no pod could start."
    )
    found = Finding("range_unknown", message, "Add that range to gpu_network_no_proxy, or run site.yml on the cluster.")
    if KINDS[kind].is_distribution or (facts["kubelet"] and facts["kubelet"]["running"]):
        raise Blocked(found)
    work.warnings.append(found)


def _plan_certificates(work: Work, change: Change, found: Network, pems: dict[str, str]) -> None:
    if not found["store"]:
        if pems:
            message = "gpu_network_ca_files is set, but the node has no trust store that this collection knows."
            raise Blocked(Finding("no_trust_store", message, "Install the package ca-certificates there."))
        return
    folder = network_state.STORES[found["store"]].anchors
    # One to a file, as `openssl rehash` skips a file that has more.
    wanted = {
        f"{folder}/{network_state.CERTIFICATE.format(fingerprint[:16])}": text for fingerprint, text in pems.items()
    }
    lacking = {
        path: text
        for path, text in wanted.items()
        if path in found["untrusted"] or found["anchors"].get(path) != hashlib.sha256(text.encode()).hexdigest()
    }
    surplus = sorted(found["anchors"].keys() - wanted.keys())
    if lacking:
        work.do(step("trust_cas", "trust {cas}, in {folder}", folder=folder).noting(cas=_cas(len(lacking))))
    if surplus:
        work.do(step("distrust_cas", "stop trusting {cas}, in {folder}", folder=folder).noting(cas=_cas(len(surplus))))
    if lacking or surplus:
        change["files"] |= {**lacking, **dict.fromkeys(surplus)}
        # A Go program reads the store once.
        change["store"], change["restarts"] = found["store"], True


def _cas(count: int) -> str:
    return f"{count} private CA{'s' * (count > 1)}"


def _plan_record(change: Change, found: Network, cluster: Cluster | None) -> no_proxy.Inside:
    """A run that does not read the cluster goes by what the last one found, or the two would undo each other."""
    recorded = _recorded(found["record"])
    if not cluster:
        return recorded
    inside = no_proxy.inside(cluster)
    if inside != recorded:
        change["files"][network_state.RECORD] = json.dumps({"format": paths.RECORD_FORMAT, **inside}, indent=2) + "\n"
    return inside


def _recorded(text: str | None) -> no_proxy.Inside:
    if text is None:
        return no_proxy.inside(None)
    try:
        data = json.loads(text)
        if data["format"] > paths.RECORD_FORMAT:
            message = f"{network_state.RECORD} has format {data['format']}, from a newer release of this collection."
            raise Blocked(Finding("record_unreadable", message, "Upgrade gpufleet.nvidia."))
        return {"lasting": no_proxy.normals(data["lasting"]), "of_nodes": no_proxy.normals(data["of_nodes"])}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fix = "Delete it, and run site.yml."
        raise Blocked(Finding("record_unreadable", f"{network_state.RECORD} is damaged.", fix)) from error


def _plan_proxy(
    work: Work, change: Change, found: Network, kind: str, runtime: Runtime, settings: Settings, inside: no_proxy.Inside
) -> None:
    if kind == "microk8s" and found["microk8s_has_proxy"]:
        message = f"{network_state.MICROK8S_VARIABLES} sets a proxy, which would override gpu_network_proxy."
        raise Blocked(Finding("runtime_config", message, "Take its *_PROXY lines out, or unset gpu_network_proxy."))
    url, direct, name = settings.network.proxy or "", proxy.direct(settings, inside), KINDS[kind].name
    drop_in, file = _unit_file(runtime, network_state.DROP_IN), _unit_file(runtime, network_state.VARIABLES)
    variables = proxy.variables(url, direct)
    lines = (f"{KINDS[kind].proxy_prefix}{key}={value}\n" for key, value in variables.items())
    # Anyone can read a unit's Environment=. The dash lets the runtime start even if the file is lost.
    texts = {drop_in: f"{HEADER}[Service]\nEnvironmentFile=-{file}\n", file: HEADER + "".join(lines)}

    def as_in_facts(text: str) -> str:
        return network_state.masked(text, found["salt"]) if found["salt"] else text

    stale = [
        path
        for path, text in texts.items()
        if path in found["exposed"] or found["files"].get(path) != as_in_facts(text)
    ]
    planned = texts | {file: network_state.hidden(texts[file])}
    elsewhere = sorted(found["files"].keys() - texts.keys())
    change["files"] |= {**{path: planned[path] for path in stale}, **dict.fromkeys(elsewhere)}
    change["variables"] = {key: network_state.hidden(value) for key, value in variables.items()}
    in_effect = runtime["proxy"] or _variables_in(found["files"].get(file, ""), KINDS[kind].proxy_prefix)
    if drop_in in stale or _lasting(in_effect) != _lasting(proxy.variables(as_in_facts(url), direct)):
        wording = "send the image pulls of {runtime} through {url}"
        work.do(step("set_proxy", wording, runtime=name, url=network_state.hidden(url)))
        change["restarts"] = True
        work.warnings += [] if found["files"] else _lost_exceptions(name, in_effect, direct)
    elif stale or elsewhere or network_state.RECORD in change["files"]:
        work.do(step("update_proxy", "update {path}, for the next time that {runtime} starts", path=file, runtime=name))


def _variables_in(text: str, prefix: str) -> dict[str, str]:
    lines = (line.removeprefix(prefix).partition("=") for line in text.splitlines())
    return {name: value for name, _separator, value in lines}


def _lasting(variables: dict[str, str]) -> tuple[object, ...]:
    return (
        variables.get("HTTP_PROXY"),
        variables.get("HTTPS_PROXY"),
        no_proxy.lasting_part(variables.get("NO_PROXY", "")),
    )


def _lost_exceptions(name: str, theirs: dict[str, str], direct: str) -> list[Finding]:
    if not (lost := no_proxy.not_covered(theirs.get("NO_PROXY", "").split(","), direct)):
        return []
    message = f"{name} has a NO_PROXY of the site's, which ours replaces. {some(lost)} would go through the proxy."
    return [Finding("proxy_replaced", message, "Add what must not to gpu_network_no_proxy.")]
