"""The images that the chart names outright: the operator, Node Feature Discovery and the hooks."""

from __future__ import annotations

from collections.abc import Iterator

from .cluster import Cluster, entries, name_of, names, section, strings, text
from .uses import Use

_TEMPLATE = ("spec", "template", "spec")
POD_SPECS = {
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    "DaemonSet": _TEMPLATE,
    "Deployment": _TEMPLATE,
    "Job": _TEMPLATE,
    "Pod": ("spec",),
    "ReplicaSet": _TEMPLATE,
    "ReplicationController": _TEMPLATE,
    "StatefulSet": _TEMPLATE,
}


def uses(cluster: Cluster) -> Iterator[Use]:
    for kind, path in POD_SPECS.items():
        for item in cluster.all(kind):
            pod = section(item, *path)
            selector = strings(section(pod, "nodeSelector"))
            nodes = names(node for node in cluster.linux_nodes if node.matches(selector))
            for container in entries(pod.get("initContainers")) + entries(pod.get("containers")):
                if container.get("image"):
                    yield Use(text(container["image"]), f"{kind}/{name_of(item)}", "", nodes)
