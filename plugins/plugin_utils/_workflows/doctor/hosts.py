"""What a host's own facts show, also where nothing has failed yet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, TypedDict, cast

from ....module_utils._node import paths
from ....module_utils._node.runtime.change import shortfall
from ....module_utils._node.system.pci import PASSED_THROUGH
from ..._health import node as health
from ..._health import ports
from ..._health.peers import Traits
from ..._host.driver import fabric, verify
from ..._host.rdma import ports as expected_ports
from ..._host.runtime import plan as runtime
from ..._host.runtime.kinds import KINDS
from ..._model.facts import Fabric, NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.health import Ailment
from ..._model.results import Result
from ..._planner.health import past_of
from ..._settings.settings import Settings
from .causes import Cause, Certainty, Layer
from .reading import last_lines, recognise
from .snapshot import Snapshot

NEEDED_FACTS = ("hostname", "gpus", "kernel", "driver", "fabric", "signing", "rdma")
ONLY_THE_HANDLER = {"cdi": False, "default": False, "systemd_cgroup": None}
FIXES = {
    "module_missing": "Install that kernel's headers and run `dkms autoinstall`, or boot a kernel that has the module.",
    "driver_mismatch": "Drain and reboot the node. Then hold the driver's packages, as site.yml does.",
    "nouveau_loaded": "Blacklist it, rebuild the initramfs and reboot, as site.yml does.",
    "smi_missing": "Install the driver's utilities.",
    "fabric_incomplete": "Run nvidia-fabricmanager at the driver's exact version, and read /var/log/fabricmanager.log.",
}


class Host(TypedDict):
    # Only NEEDED_FACTS, and of the files the record of the GPUs.
    facts: NodeFacts
    stale_specs: list[str]
    runtime_down: str | None
    handler_fault: str | None
    health: list[dict[str, str]]
    traits: list[Result]
    wants_rdma: bool
    must_offer_rdma: bool
    lost_ports: list[Result]


def digest(facts: NodeFacts, settings: Settings) -> Host:
    """The little that passes from a host's task to the report's."""
    down = fault = None
    try:
        kind, found = runtime.usable(facts, settings)
        if found["live"]:
            fault = shortfall(found["live"], ONLY_THE_HANDLER, KINDS[kind].name)
    except Blocked as error:
        down = next((found.message for found in error.findings if found.code == "runtime_down"), None)
    kept = cast(NodeFacts, {key: cast(dict[str, Any], facts)[key] for key in NEEDED_FACTS})
    kept["files"] = {paths.GPUS: facts["files"].get(paths.GPUS)}
    # Where nvidia-smi fails altogether, the driver's own checks say why.
    is_explained, stale = facts["driver"]["smi"]["error"], facts["devices"]["stale"]
    seen = health.examine(facts)
    ailments, traits = (
        [asdict(it) for it in seen.findings if it.gpu or not is_explained],
        list(map(asdict, seen.traits)),
    )
    return Host(
        facts=kept,
        stale_specs=stale,
        runtime_down=down,
        handler_fault=fault,
        health=ailments,
        traits=traits,
        wants_rdma=settings.rdma.enabled,
        must_offer_rdma=settings.must_offer_rdma,
        lost_ports=list(map(asdict, expected_ports.to_report(facts, settings))),
    )


def ports_of(read: dict[str, Host]) -> dict[str, list[ports.Port]]:
    found = {name: host["facts"]["rdma"] for name, host in read.items()}
    return {name: ports.listed(rdma["adapters"]) for name, rdma in found.items() if rdma and rdma["adapters"]}


def of_rdma(snapshot: Snapshot, read: dict[str, Host]) -> Iterator[Cause]:
    """No pod fails for these. Jobs only run slowly."""
    listed = ports_of(read)
    found = list(ports.odd(listed))
    for name, host in read.items():
        lost, node = [Finding(**it) for it in host["lost_ports"]], snapshot.nodes.get(name)
        said = ports.of_host(host["facts"], host["wants_rdma"], host["must_offer_rdma"], lost, node)
        found += [(name, it) for it in said]
    for name, it in found:
        evidence = [f"{name}: {ports.in_words(listed.get(name, [])) or 'no port is listed'}"]
        yield Cause(it.code, it.message, it.fix, Layer.LATENT, [name], evidence, Certainty.INDEPENDENT)


def gpus(host: Host) -> int:
    return sum(gpu["bound_to"] not in PASSED_THROUGH for gpu in host["facts"]["gpus"])


def causes(snapshot: Snapshot, name: str, host: Host) -> Iterator[Cause]:
    for found in _causes(snapshot, name, host):
        found.nodes, found.evidence = [name], [f"{name}: {line}" for line in found.evidence]
        yield found


def _cause(code: str, message: str, fix: str, layer: Layer, *evidence: str) -> Cause:
    return Cause(code, message, fix, layer, evidence=list(evidence), certainty=Certainty.INDEPENDENT)


def _causes(snapshot: Snapshot, name: str, host: Host) -> Iterator[Cause]:
    facts, driver = host["facts"], host["facts"]["driver"]
    if not facts["gpus"] and not driver["smi"]["gpus"]:
        fix = "See whether the GPU is seated, powered and passed to this machine, or take the host out of gpu_nodes."
        yield _cause("no_gpu", "The host has no NVIDIA GPU.", fix, Layer.HOST, "none is on the PCI bus")
    yield from _of_health(snapshot, name, host)
    if not gpus(host):
        return
    is_operators = snapshot.on(name, "driver") or driver["from_operator"]
    yield from (_of_operators_driver if is_operators else _of_own_driver)(facts, gpus(host))
    if not is_operators:
        yield from _of_next_boot(facts)
    for finding in fabric.kernel_obstacles(facts, []):
        is_now = facts["fabric"] and facts["kernel"]["running"] in facts["fabric"]["without_umad"]
        yield _cause(finding.code, finding.message, finding.fix, Layer.HOST if is_now else Layer.LATENT, _state(facts))
    for path in host["stale_specs"]:
        message = f"The CDI spec {path} names the files of another driver, so a pod that gets it cannot start."
        fix = f"Run `nvidia-ctk cdi generate --output={path}`, or delete it. site.yml renews the spec at each boot."
        yield _cause("cdi_spec_stale", message, fix, Layer.LATENT, _state(facts))
    # The kubelet of a Node that is Ready has a runtime, if perhaps another.
    if host["runtime_down"] and not (name in snapshot.nodes and snapshot.nodes[name]["ready"]):
        fix = "Read its log with journalctl, and undo the last change to its configuration."
        yield _cause("runtime_down", "The container runtime does not answer.", fix, Layer.NODE, host["runtime_down"])
    if host["handler_fault"] and not snapshot.on(name, "toolkit"):
        message = "The container runtime has no working handler nvidia."
        fix = "Install the container toolkit and add its handler to the runtime, as site.yml does."
        evidence = [host["handler_fault"]]
        # CDI and CRI-O's hooks need no handler.
        yield Cause("runtime_handler_missing", message, fix, Layer.TOOLKIT, evidence=evidence, needs_effect=True)


def _of_health(snapshot: Snapshot, name: str, host: Host) -> Iterator[Cause]:
    seen = health.Examined([], [Traits(**it) for it in host["traits"]], [Ailment(**it) for it in host["health"]])
    try:
        seen.compare(past_of(snapshot.cluster["nodes"].get(name)).links)
    except Blocked as error:
        yield from (
            _cause(it.code, it.message, it.fix, Layer.LATENT, "it has no usable record") for it in error.findings
        )
    for found in seen.findings:
        # Only a GPU that is gone explains what fails above it.
        harm = Layer.HOST if found.action == "reboot" else Layer.MONITORING
        layer = harm if found.severity == "fault" else Layer.LATENT
        yield _cause(found.code, found.message, found.fix, layer, _state(host["facts"]))


def _state(facts: NodeFacts) -> str:
    def version(module: Any) -> str:
        return str(module["version"]) if module else "none"

    built = (f"installed for {kernel}: {version(module)}" for kernel, module in facts["driver"]["built"].items())
    kernels = f"kernel {facts['kernel']['running']}"
    return "; ".join([kernels, f"driver loaded: {version(facts['driver']['loaded'])}", *built])


def _of_operators_driver(facts: NodeFacts, count: int) -> Iterator[Cause]:
    driver, state = facts["driver"], _state(facts)
    for fault in verify.driver_faults(facts, "operator", count):
        layer = Layer.LATENT if driver["loaded"] else Layer.HOST
        yield _cause(fault.code, fault.message, FIXES[fault.code], layer, state)
    if driver["built"].get(facts["kernel"]["running"]) and driver["smi"]["path"]:
        message = "The host has a driver of its own beside the operator's. An update of either breaks the other."
        fix = "Remove the host's packages, or turn the operator's driver off for the node."
        yield _cause("two_drivers", message, fix, Layer.HOST if driver["smi"]["error"] else Layer.LATENT, state)
    # Its Fabric Manager runs in the driver's pod.
    for fault in fabric.faults(_as_managed(facts["fabric"])):
        fix = "Read the log of the driver's pod, and /var/log/fabricmanager.log inside it."
        yield _cause(fault.code, fault.message, fix, Layer.HOST, state)


def _as_managed(found: Fabric | None) -> Fabric | None:
    return cast(Fabric, {**found, "manager": {**found["manager"], "active": True}}) if found else None


def _of_own_driver(facts: NodeFacts, count: int) -> Iterator[Cause]:
    driver, state = facts["driver"], _state(facts)
    if not (driver["loaded"] or driver["smi"]["path"] or driver["build_log"] or any(driver["built"].values())):
        message = "The host has no NVIDIA driver, and the operator runs none there."
        yield _cause("driver_missing", message, "Run site.yml, which installs one.", Layer.HOST, state)
        return
    # A fabric that is up has a manager, whatever its unit is called.
    if facts["fabric"] and {gpu["state"] for gpu in facts["fabric"]["gpus"]} == {"Completed"}:
        facts = cast(NodeFacts, {**facts, "fabric": _as_managed(facts["fabric"])})
    answers = bool(driver["loaded"]) and not driver["smi"]["error"]
    for fault in verify.driver_faults(facts, "preinstalled", count):
        message, said = fault.message, "\n".join(filter(None, fault.logs))
        known, fix = recognise(said), FIXES.get(fault.code, fault.fix)
        if fault.code == "driver_mismatch":
            said = driver["smi"]["error"] or ""
            message += " Its libraries are of another version than the loaded module." * bool(known)
        elif known:
            message, fix = f"{message} {known.cause}", known.fix
        elif fault.code == "module_not_loaded" and facts["signing"]["enforced"]:
            message += " The kernel loads only signed modules."
        is_latent = answers and fault.code in ("module_missing", "driver_mismatch", "smi_missing")
        lines = [known.line] if known else last_lines(said)
        yield _cause(fault.code, message, fix, Layer.LATENT if is_latent else Layer.HOST, state, *lines)


def _of_next_boot(facts: NodeFacts) -> Iterator[Cause]:
    driver, kernel = facts["driver"], facts["kernel"]
    coming, installed = kernel["next_boot"], driver["built"].get(kernel["running"])
    if not installed or coming not in driver["built"]:
        return
    if not (module := driver["built"][coming]):
        lacks = "" if coming in kernel["with_headers"] else ", nor headers to build one"
        message = f"The next boot starts kernel {coming}, which has no NVIDIA module{lacks}. The GPUs will be gone."
        fix = f"Before a reboot, install that kernel's headers and run `dkms autoinstall -k {coming}`, or site.yml."
        said = last_lines(driver["build_log"] or "")
        yield _cause("next_kernel_without_module", message, fix, Layer.LATENT, _state(facts), *said)
    elif module["version"] != installed["version"]:
        message = f"The next boot starts kernel {coming}, whose module is of another driver than the running kernel's."
        fix = f"Before a reboot, build the installed driver for it: dkms autoinstall -k {coming}"
        yield _cause("driver_mismatch", message, fix, Layer.LATENT, _state(facts))
