"""kubectl drain, the eviction API and the operator's driver manager."""

from __future__ import annotations

from ..signature import Depth, Signature, codes, failure_of

OBSTACLES = (
    Signature(
        "drain_budget",
        "A PodDisruptionBudget does not allow the pod's eviction, so the drain cannot finish.",
        "Add a replica elsewhere or loosen the budget. gpu_drain_timeout says how long to wait.",
        (
            r"would violate the pods disruption budget",
            r"has more than one poddisruptionbudget",
            r"the disruption budget \S+ needs \d+ healthy pods",
            r"/eviction 429 ",
            r"failed to (delete|evict) pod \S+ due to: too many requests",
            r"cannot evict pod as it would",
        ),
    ),
    Signature(
        "drain_forbidden_by_pod",
        "An autoscaler does not drain the node, because a pod's annotation forbids that.",
        "Let the pod finish, or take its annotation away.",
        (r"(has|with) (a )?(karpenter.sh/)?do-not-(evict|disrupt) annotation",),
    ),
    Signature(
        "drain_bare_pod",
        "The drain stops at a pod that no controller would replace.",
        "Delete the pod, or set gpu_drain_delete_bare_pods: true (--force for kubectl).",
        (r"pods (that )?(declare no controller|not managed by replicationcontroller)",),
        unless=r"(warning: |; )deleting pods not",
    ),
    Signature(
        "drain_emptydir",
        "The drain stops at a pod with local storage (emptyDir), whose data would be lost.",
        "Set gpu_drain_delete_emptydir_data: true (--delete-emptydir-data for kubectl).",
        (r"pods with local storage",),
        unless=r"(warning: |; )deleting pods with local",
    ),
    Signature(
        "drain_daemonset",
        "The drain stops at pods of a DaemonSet, which cannot be evicted.",
        "Pass --ignore-daemonsets. Stop a DaemonSet that uses GPUs by its node selector.",
        (r"daemonset-managed pods \(use --ignore-daemonsets", r"cannot delete daemonset-managed pods"),
    ),
)

SIGNATURES = (
    *OBSTACLES,
    Signature(
        "drain_timeout",
        "The drain did not finish: pods were not evicted, or did not end, in time.",
        "Look for pods stuck in Terminating, finalizers and disruption budgets, or raise gpu_drain_timeout.",
        (
            r"(drain did not complete within|global timeout reached|error when waiting for pod \S+ .{0,60}terminat)",
            r"there are pending (pods in node|nodes to be drained)",
            r"(cannot|failed to) delete all gpu pods",
            r"cannot proceed until all gpu pods are drained",
            r"(could not|error) drain(ing)? node",
            r"timed out waiting for (the )?(evictions?|drain)",
            r"timeout reached while pods were still running",
            r"(failed to wait for (gpu client )?pods to (be deleted|terminate)|pods? did not shutdown)",
        ),
        Depth.EFFECT,
        explained_by=codes(OBSTACLES),
        hints=failure_of(r"\bdrain(ing)? (the )?node|node drain|evict(ing)? pod|\bcordon"),
    ),
)
