"""A surveyed OKD cluster as plain data, and the plan of its layer with no registry or repository."""

import copy

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift import machine_configs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_state import MCO
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.okd import pools
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import okd as okd_planning

from tools.example_facts import read_settings

NFD = "feature.node.kubernetes.io/"
DIGEST, OTHER_DIGEST = ("sha256:" + digit * 64 for digit in "ab")
OFFERED = {"kmod": ["580.9.1", "580.178.04", "595.91.07"], "nvid": ["1.17.8", "1.19.1", "1.20.0"]}


def node(name, *roles, system="CentOS Stream CoreOS 10.0.20251103-0", kernel="6.12.0-142.el10.x86_64", gpu=True):
    labels = {f"node-role.kubernetes.io/{role}": "" for role in roles or ["worker"]}
    labels |= {"node.openshift.io/os_id": "centos", f"{NFD}pci-{'10de' if gpu else '1a03'}.present": "true"}
    about = {"osImage": system, "kernelVersion": kernel, "architecture": "amd64", "kubeletVersion": "v1.33.5"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {f"{MCO}/state": "Done"}},
        "status": {"nodeInfo": about, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pool(name, /, **state):
    found = pools.new_pool(name) | {"labels": {}, "max_unavailable": "1", "is_settled": True, "is_stuck": False}
    if name in ("master", "worker"):
        found["config_selector"] = {"matchLabels": {machine_configs.ROLE: name}}
    return found | {"target": {"config": f"rendered-{name}", "image": None}} | state


def cluster_of(*nodes, **state):
    survey = {
        "version": "4.20.0-okd-scos.8",
        "is_upgrading": False,
        "base_image": f"quay.example/os@{DIGEST}",
        "extensions_image": f"quay.example/extensions@{DIGEST}",
        "can_build": True,
        "has_registry": True,
        "registry_secrets": ["builder-dockercfg-x", "mine"],
        "has_rhel_packages": False,
        "pools": {name: pool(name) for name in ("master", "worker")},
        "pins": [],
        "refusal": None,
    }
    found = saved.cluster_of(list(nodes or [node("a"), node("b")]), "https://api.example")
    return found | {"is_saved": False, "openshift": survey | state}


class LayerPlan:
    """`hosts` maps the run's nodes to their own variables; by default it has all. `image` is the registry's answer.

    It also stands for the planner's Lookups.
    """

    def __init__(self, cluster, hosts=None, image=None, repository_error=None, **variables):
        variables = {"gpu_allow_reboot": True} | variables
        self.cluster, self.image, self.repository_error, self.asked = cluster, image or {}, repository_error, []
        self.nodes = {
            name: okd_planning.plan_host(name, read_settings(**variables | own), cluster["nodes"][name], cluster)
            for name, own in (hosts or {name: {} for name in cluster["nodes"]}).items()
        }
        self.settings = read_settings(**variables)
        self.work = okd_planning.plan_layer(self, cluster, list(self.nodes.values()))
        self.stages = self.work.actions.get("stages", [])
        self.objects = {found["kind"]: found for stage in self.stages for found in stage["objects"]}
        own_blockers = [found.on(name) for name, plan in self.nodes.items() for found in plan.blockers]
        self.blockers = {found.code: found for found in self.work.blockers + own_blockers}
        self.warnings = {found.code: found for found in self.work.warnings}

    def images(self, requests):
        self.asked.append("images")
        answer = {"status": "present", "digest": DIGEST, "nearest_tags": [], "message": "Why."} | self.image
        return [answer | {"ref": found["ref"]} for found in requests]

    def package_versions(self, queries):
        self.asked.append("package_versions")
        return [{"versions": OFFERED[found["package"][:4]], "error": self.repository_error} for found in queries]

    @property
    def containerfile(self):
        return self.objects["MachineOSConfig"]["spec"]["containerFile"][0]["content"]

    def applied(self):
        """The cluster once the stages are done."""
        cluster = copy.deepcopy(self.cluster)
        survey = cluster["openshift"]
        for found in (found for stage in self.stages for found in stage["objects"]):
            name, labels = found["metadata"]["name"], found["metadata"].get("labels", {})
            about = {
                "name": name,
                "labels": labels,
                "record": found["metadata"].get("annotations", {}).get(machine_configs.RECORD),
            }
            if found["kind"] == "Node":
                cluster["nodes"][name]["labels"] |= labels
            elif found["kind"] == "MachineConfigPool":
                survey["pools"].setdefault(name, pool(name, **about))["max_unavailable"] = str(
                    found["spec"]["maxUnavailable"]
                )
            elif found["kind"] == "MachineOSConfig":
                survey["pools"][name]["os_config"] = about | {"spec": found["spec"]}
            else:
                survey["pins"] = [about | {"image": found["spec"]["osImageURL"]}]
        for each in cluster["nodes"].values():
            each["annotations"][f"{MCO}/currentConfig"] = f"rendered-{pools.current(survey['pools'], each)}"
        return cluster
