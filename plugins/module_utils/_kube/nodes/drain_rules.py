"""The pods that a drain has to deal with. The plan and the drain itself judge them by the same rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypedDict

from ..._shared import label_selectors
from ..._shared.steps import some
from ..api.client import Api, Object, Selection
from ..api.errors import Tolerating
from . import controller_place, operands
from .projection import GPU

UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"
# On the CUDA sample's pod, which a killed run can leave behind.
SAMPLE_LABEL = "gpufleet.nvidia/verify"
MIRROR = "kubernetes.io/config.mirror"
DRA_DRIVER = "gpu.nvidia.com"
DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
CORDON_TAINT = "node.kubernetes.io/unschedulable"
# Each obstacle's code: what it is, and the next step.
OBSTACLES = {
    controller_place.CODE: ("This playbook runs in a pod that the drain would evict", controller_place.FIX),
    "drain_bare_pod": (
        "No controller would replace these pods",
        "Wait for them with gpu_drain_wait_for, delete them, or set gpu_drain_delete_bare_pods=true.",
    ),
    "drain_emptydir": (
        "These pods would lose their emptyDir data",
        "Wait for them with gpu_drain_wait_for, or set gpu_drain_delete_emptydir_data=true.",
    ),
    "drain_two_budgets": (
        "Kubernetes evicts no pod that is under more than one disruption budget",
        "Change the budgets' selectors so that they do not overlap.",
    ),
    "drain_budget_never": (
        "A disruption budget allows no eviction even when all its pods are healthy",
        "Add a replica, relax the budget, or wait for the pods with gpu_drain_wait_for.",
    ),
}


class Lifetime(TypedDict, total=False):
    # Its containers are not restarted when they are done.
    can_finish: bool


class PodSummary(Lifetime):
    name: str
    uses_gpu: bool
    # Of a DaemonSet, or a mirror pod: an eviction would not move it.
    is_fixed: bool
    # Keys of OBSTACLES.
    obstacles: list[str]
    budgets: list[str]
    # Its budget has no disruption to spare just now.
    must_wait: bool
    # Those that hold it, if it is being deleted.
    finalizers: list[str]
    labels: dict[str, str]


def gpus_requested(pod: Object, prefix: str = GPU) -> int:
    def count(container: Object) -> int:
        limits = container.get("resources", {}).get("limits", {})
        return sum(int(value) for name, value in limits.items() if name.startswith(prefix) and value.isdigit())

    return max([sum(map(count, pod["spec"]["containers"])), *map(count, pod["spec"].get("initContainers", []))])


def uses_gpu(pod: Object) -> bool:
    """Under any of the device plugin's resource names, such as a MIG profile's."""
    return gpus_requested(pod, "nvidia.com/") > 0


def pod_name(pod: Object) -> str:
    return "{namespace}/{name}".format(**pod["metadata"])


def pods_of(name: str) -> Selection:
    return Selection("/api/v1/pods", f"spec.nodeName={name},{UNFINISHED_PODS}")


def on_node(api: Api, name: str) -> list[Object]:
    return pods_of(name).read(api)


def is_fixed(pod: Object) -> bool:
    return controller(pod) == "DaemonSet" or MIRROR in pod["metadata"].get("annotations", {})


def controller(pod: Object) -> str | None:
    owners = pod["metadata"].get("ownerReferences", [])
    return next((owner["kind"] for owner in owners if owner.get("controller")), None)


def tolerates_cordon(pod: Object) -> bool:
    return any(
        found.get("effect", "") in ("", "NoSchedule")
        and (found.get("key") == CORDON_TAINT or (not found.get("key") and found.get("operator") == "Exists"))
        for found in pod["spec"].get("tolerations", [])
    )


def is_sample(pod: Object) -> bool:
    return SAMPLE_LABEL in pod["metadata"].get("labels", {})


def is_probe(pod: Object) -> bool:
    """Our CUDA sample, or a test pod of the operator's validator."""
    return is_sample(pod) or controller(pod) == "ClusterPolicy"


def _if_allowed(api: Api, path: str) -> list[Object] | None:
    """Credentials that are only meant for planning need not be able to list everything."""
    with Tolerating(403):
        return api.items(path)
    return None


def describe(api: Api, pods: list[Object]) -> Iterator[tuple[Object, PodSummary]]:
    """Leaves out the DaemonSet pods that pausing deals with."""
    budgets: dict[str, list[Object]] = {}
    for budget in _if_allowed(api, "/apis/policy/v1/poddisruptionbudgets") or [] if pods else []:
        budgets.setdefault(budget["metadata"]["namespace"], []).append(budget)
    holders = claim_holders(api, [pod for pod in pods if pod["spec"].get("resourceClaims")])
    for pod in pods:
        if not (is_fixed(pod) and operands.selected_labels(pod)):
            yield pod, summary(pod, budgets.get(pod["metadata"]["namespace"], []), pod["metadata"]["uid"] in holders)


def claim_holders(api: Api, pods: list[Object]) -> set[str]:
    for version in DRA_VERSIONS if pods else ():
        claims = _if_allowed(api, f"/apis/resource.k8s.io/{version}/resourceclaims")
        if claims is None:
            return {pod["metadata"]["uid"] for pod in pods}
        if claims:
            statuses = [claim.get("status", {}) for claim in claims]
            return {user["uid"] for status in statuses if _is_gpu(status) for user in status.get("reservedFor", [])}
    return set()


def with_claimed_gpus(api: Api, pods: list[Object]) -> list[Object]:
    """Those that hold GPUs only through claims. The operator's own pods hold some too, and are left out."""
    asking = [pod for pod in pods if pod["spec"].get("resourceClaims") and not (uses_gpu(pod) or is_sample(pod))]
    asking = [pod for pod in asking if not (is_fixed(pod) and operands.selected_labels(pod))]
    holders = claim_holders(api, asking)
    return [pod for pod in asking if pod["metadata"]["uid"] in holders]


def with_gpus(api: Api, pods: list[Object]) -> list[Object]:
    return [*filter(uses_gpu, pods), *with_claimed_gpus(api, pods)]


def is_giving_back_claims(pod: Object) -> bool:
    """It cannot end without the DRA driver's kubelet plugin."""
    return bool(pod["spec"].get("resourceClaims") and pod["metadata"].get("deletionTimestamp"))


def _is_gpu(claim_status: Object) -> bool:
    results = claim_status.get("allocation", {}).get("devices", {}).get("results", [])
    return any(result["driver"] == DRA_DRIVER for result in results)


def summary(pod: Object, namespace_budgets: list[Object], holds_claim: bool) -> PodSummary:
    spec, labels = pod["spec"], pod["metadata"].get("labels", {})
    is_leaving = bool(pod["metadata"].get("deletionTimestamp"))
    # The Eviction API asks no budget about a pod that has not started.
    is_guarded = not is_leaving and pod["status"]["phase"] != "Pending"
    budgets = [
        budget
        for budget in namespace_budgets
        if is_guarded and label_selectors.matches(budget["spec"].get("selector"), labels)
    ]
    refusal = _refusal(budgets[0], pod) if len(budgets) == 1 else None
    found = {
        "drain_bare_pod": not controller(pod) and SAMPLE_LABEL not in labels,
        "drain_emptydir": any("emptyDir" in volume for volume in spec.get("volumes", [])) and not is_sample(pod),
        "drain_two_budgets": len(budgets) > 1,
        "drain_budget_never": refusal == "never",
    }
    if controller_place.is_own_pod(pod):
        # The advice for the others would be to let it be evicted.
        found = {controller_place.CODE: True}
    return {
        "name": pod_name(pod),
        "uses_gpu": uses_gpu(pod) or holds_claim or spec.get("runtimeClassName", "").startswith("nvidia"),
        "is_fixed": is_fixed(pod),
        "obstacles": [code for code, applies in found.items() if applies and not is_leaving],
        "budgets": [budget["metadata"]["name"] for budget in budgets],
        "must_wait": refusal == "now",
        "finalizers": pod["metadata"].get("finalizers", []) if is_leaving else [],
        "labels": labels,
        "can_finish": spec.get("restartPolicy", "Always") != "Always",
    }


def _refusal(budget: Object, pod: Object) -> str | None:
    status = budget.get("status", {})
    if status.get("observedGeneration", 0) < budget["metadata"].get("generation", 0):
        return "now"
    desired = status.get("desiredHealthy", 0)
    conditions = {found["type"]: found["status"] for found in pod["status"].get("conditions", [])}
    is_lenient = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    if conditions.get("Ready") != "True" and (is_lenient or status.get("currentHealthy", 0) >= desired > 0):
        return None
    if status.get("disruptionsAllowed"):
        return None
    return "never" if desired >= status.get("expectedPods", 0) > 0 else "now"


class Rules(TypedDict):
    """The part of an order that says which pods go."""

    # "all", "gpu" or "none".
    evict: str
    wait_for: str | None
    # The obstacles that the user has opted out of.
    waived: list[str]
    # Pods without GPUs stay if they cannot go.
    is_lenient: bool


def is_awaited(pod: PodSummary, rules: Rules) -> bool:
    selector = label_selectors.parse(rules["wait_for"]) if rules["wait_for"] else None
    return not pod["is_fixed"] and label_selectors.matches(selector, pod["labels"])


def must_go(pod: PodSummary, rules: Rules) -> bool:
    return not pod["is_fixed"] and (rules["evict"] == "all" or (rules["evict"] == "gpu" and pod["uses_gpu"]))


def may_stay(pod: PodSummary, rules: Rules) -> bool:
    return rules["is_lenient"] and not pod["uses_gpu"]


def blocks_drain(pod: PodSummary, rules: Rules) -> bool:
    return must_go(pod, rules) and not may_stay(pod, rules)


def obstacles(pods: Iterable[PodSummary], rules: Rules) -> list[tuple[str, str, str]]:
    """Each with its code, message and fix."""
    names: dict[str, list[str]] = {}
    for pod in pods:
        for code in pod["obstacles"]:
            if code not in rules["waived"]:
                names.setdefault(code, []).append(
                    with_budgets(pod) if code in ("drain_two_budgets", "drain_budget_never") else pod["name"]
                )
    return [(code, f"{OBSTACLES[code][0]}: {some(found)}.", OBSTACLES[code][1]) for code, found in names.items()]


def with_budgets(pod: PodSummary) -> str:
    return pod["name"] + (f" (budget {' and '.join(pod['budgets'])})" if pod["budgets"] else "")


def with_finalizers(pod: PodSummary) -> str:
    return f"{pod['name']} (finalizer {' and '.join(pod['finalizers'])})"
