"""The labels that NFD will give a GPU node. The operator builds image tags from them."""

from __future__ import annotations

from ...module_utils._kube.nodes import projection
from .._images.labels import GPU_FOUND, OPENSHIFT_VERSION, UNKNOWN
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Finding
from .._model.node_plan import NodePlan
from . import coreos, nfd
from . import linux as platforms

Labels = dict[str, str]
ID, VERSION_ID, KERNEL = nfd.OS_ID, nfd.VERSION_ID, nfd.KERNEL
# The operator takes a node for a GPU node by these alone.
PCI_LABELS = GPU_FOUND
CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

# A number, because operator v26.3.0 parses it.
SUPPLIED_VERSION = "0"
VERSION_RULE_NAME = "gpufleet-os-version"
# NFD applies a rule on every pass and to every new Node, where a label set by hand would go with the Node.
# The charts that need it, from v26.3.0, are also the ones that have extraObjects.
VERSION_RULE = {
    "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
    "kind": "NodeFeatureRule",
    "metadata": {"name": VERSION_RULE_NAME},
    "spec": {
        "rules": [
            {
                "name": "VERSION_ID for systems without one",
                "labels": {VERSION_ID: SUPPLIED_VERSION},
                "matchFeatures": [
                    {"feature": "system.osrelease", "matchExpressions": {"VERSION_ID": {"op": "DoesNotExist"}}}
                ],
            }
        ]
    },
}


def has_pci_label(node: ClusterNode) -> bool:
    return any(node["labels"].get(label) == "true" for label in PCI_LABELS)


def has_platform_nfd(node: ClusterNode) -> bool:
    """Only OpenShift's fork of NFD sets these."""
    return nfd.OSTREE_VERSION in node["labels"] or OPENSHIFT_VERSION in node["labels"]


def shows_gpu(node: ClusterNode) -> bool:
    return projection.shows_gpu(dict(node))


def may_have_gpu(cluster: Cluster) -> list[ClusterNode]:
    """The Linux workers that NFD has not seen, or the control plane if that is all there is."""
    linux = [node for node in cluster["nodes"].values() if node["labels"].get("kubernetes.io/os") != "windows"]
    workers = [node for node in linux if not any(role in node["labels"] for role in CONTROL_PLANE)]
    return [node for node in workers or linux if not any(name.startswith(nfd.PREFIX) for name in node["labels"])]


def expect(cluster: Cluster, node: ClusterNode, on_host: Labels) -> tuple[Labels, Finding | None]:
    """Without the version that VERSION_RULE supplies. The finding is for labels that contradict the node."""
    derived = on_host or nfd.from_status({"osImage": node["os_image"], "kernelVersion": node["kernel"]})
    told = {name: derived[name] for name in (ID, VERSION_ID, KERNEL) if name in derived}
    labels = {name: node["labels"][name] for name in (ID, VERSION_ID, KERNEL) if name in node["labels"]}
    # A version made up by hand gives way to the rule, unless a running driver's tag depends on it.
    is_made_up = ID in told and VERSION_ID not in told and labels.get(ID, told[ID]) == told[ID]
    if labels.get(VERSION_ID) == SUPPLIED_VERSION or (is_made_up and "driver" not in node["operands"]):
        labels.pop(VERSION_ID, None)
    # Under a running NFD, a label that differs was overridden and stays. Otherwise NFD's first pass replaces it.
    has_nfd = "nfd" in node["operands"] or "nfd" in node["conflicts"] or has_platform_nfd(node)
    labels_stay = cluster["is_saved"] or has_nfd
    winner, loser = (labels, told) if labels_stay else (told, labels)
    if ID in winner and winner[ID] != loser.get(ID):
        loser = {name: value for name, value in loser.items() if name == KERNEL}
    expected = loser | winner
    if ID not in expected and KERNEL not in labels:
        expected = {ID: UNKNOWN, VERSION_ID: "1", KERNEL: UNKNOWN} | expected
    if nfd.OSTREE_VERSION in node["labels"] and (build := coreos.booted_build(node)):
        labels[nfd.OSTREE_VERSION], told[nfd.OSTREE_VERSION] = node["labels"][nfd.OSTREE_VERSION], build
    return expected, _contradiction(labels, told, "the host" if on_host else "the Node's status", labels_stay)


def _contradiction(labels: Labels, told: Labels, witness: str, labels_stay: bool) -> Finding | None:
    differences = [
        f"{name.removeprefix(nfd.PREFIX)} is {value}, but {witness} says {told[name]}"
        for name, value in labels.items()
        if told.get(name, value) != value
    ]
    if not differences:
        return None
    if labels_stay:
        fix = "The plan follows the label, as the operator does. See whether NFD is stuck, or a rule overrides it."
    else:
        fix = f"The plan follows {witness}, as NFD will replace the label."
    return Finding("label_contradicted", f"The NFD label {'; '.join(differences)}.", fix)


def expect_all(cluster: Cluster, fleet: list[NodePlan]) -> tuple[dict[str, Labels], list[Finding]]:
    """With no GPU node known, as when gpu_operator first runs on localhost, it covers each Node that may be one."""
    on_hosts = {node.name: node.features for node in fleet} or {node["name"]: {} for node in may_have_gpu(cluster)}
    expected, warnings = {}, []
    for name, on_host in on_hosts.items():
        expected[name], warning = expect(cluster, cluster["nodes"][name], on_host)
        warnings += [warning.on(name)] if warning else []
    return expected, warnings


def lacking_version(expected: dict[str, Labels]) -> bool:
    return any(ID in labels and VERSION_ID not in labels for labels in expected.values())


def takes_packages(labels: Labels) -> bool:
    return platforms.covers(labels.get(ID, ""), labels.get(VERSION_ID, ""))


def system(labels: Labels) -> str:
    return UNKNOWN if labels.get(ID, UNKNOWN) == UNKNOWN else f"{labels[ID]} {labels.get(VERSION_ID, '')}".strip()
