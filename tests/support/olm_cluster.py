"""An OpenShift with OLM as plain data, and the planner's cluster stage on it."""

import copy
import hashlib
import json

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.olm import catalog as olm_survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared.steps import texts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components import gpu
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.olm import plan as olm
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.olm.choice import is_olm
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.review import Review, amend_for_olm
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.unread import Asked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved

from tools.example_facts import read_settings

from .saved_nodes import node

PACKAGE, NAMESPACE = "gpu-operator-certified", "gpu-operator"
ROOT = f"/apis/operators.coreos.com/v1alpha1/namespaces/{NAMESPACE}"
CHANNELS = {"stable": ["26.3.2", "26.3.3", "26.7.0"], "v26.3": ["26.3.2", "26.3.3"], "v26.7": ["26.3.3", "26.7.0"]}
IMAGES = {
    "VALIDATOR_IMAGE": "gpu-operator",
    "DRIVER_IMAGE": "driver",
    "DRIVER_MANAGER_IMAGE": "cloud-native/k8s-driver-manager",
    "CONTAINER_TOOLKIT_IMAGE": "k8s/container-toolkit",
    "DEVICE_PLUGIN_IMAGE": "k8s-device-plugin",
    "GFD_IMAGE": "k8s-device-plugin",
    "DCGM_EXPORTER_IMAGE": "k8s/dcgm-exporter",
}
EXAMPLE = {name: {"enabled": True} for name in ("cdi", "driver", "toolkit", "devicePlugin", "dcgmExporter", "gfd")}
EXAMPLE |= {"dcgm": {"enabled": False}, "migManager": {"enabled": False}, "operator": {}}


def image(name, version):
    return f"nvcr.io/nvidia/{name}@sha256:{hashlib.sha256(f'{name}{version}'.encode()).hexdigest()}"


def annotations(version, names_driver=True):
    policy = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "metadata": {"name": "gpu-cluster-policy"}}
    pool = {"kind": "NVIDIADriver", "spec": {"version": image("driver", version).partition("@")[2]}}
    return {"alm-examples": json.dumps([*[pool] * names_driver, policy | {"spec": EXAMPLE}])}


def catalog(name="certified-operators", channels=CHANNELS, default="stable", names_driver=True):
    def channel(channel_name, versions):
        head = versions[-1]
        related = [image(path, head) for path in IMAGES.values()] + [image("driver", branch) for branch in "ab"]
        about = {"version": head, "annotations": annotations(head, names_driver), "relatedImages": list(set(related))}
        entries = [{"name": f"{PACKAGE}.v{version}"} for version in versions]
        return {"name": channel_name, "currentCSV": entries[-1]["name"], "currentCSVDesc": about, "entries": entries}

    status = {"catalogSource": name, "catalogSourceNamespace": "openshift-marketplace", "defaultChannel": default}
    return {"status": status | {"channels": [channel(*item) for item in channels.items()]}}


def csv(version, phase="Succeeded", **status):
    env = [{"name": variable, "value": image(path, version)} for variable, path in IMAGES.items()]
    pod = {"containers": [{"name": "gpu-operator", "image": image("gpu-operator", version), "env": env}]}
    return {
        "metadata": {"name": f"{PACKAGE}.v{version}", "annotations": annotations(version)},
        "spec": {"version": version, "install": {"spec": {"deployments": [{"spec": {"template": {"spec": pod}}}]}}},
        "status": {"phase": phase, **status},
    }


def made_by_hand(kind, namespace=NAMESPACE, **spec):
    version = {"ClusterPolicy": "nvidia.com/v1", "OperatorGroup": "operators.coreos.com/v1"}
    metadata = {"name": "theirs"} | ({} if kind == "ClusterPolicy" else {"namespace": namespace})
    if kind == "Subscription":
        spec = {"name": PACKAGE, "source": "certified-operators", "sourceNamespace": "openshift-marketplace"} | spec
    api_version = version.get(kind, "operators.coreos.com/v1alpha1")
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


class Listings:
    """Answers the survey. Each keyword is a plural, with its objects or the error that listing them gives."""

    def __init__(self, crd=None, **objects):
        self.crd, self.objects = crd, {"packagemanifests": [catalog()]} | objects

    def resources(self, _api_version):
        return [{"kind": "Subscription"}]

    def get(self, _path):
        return self.crd

    def items(self, path, **_query):
        found = self.objects.get(path.rpartition("/")[2], [])
        if isinstance(found, ClusterError):
            raise found
        return copy.deepcopy(found)


class Planned:
    """One RHCOS node, whose driver is its own unless the variables say otherwise."""

    def __init__(self, objects=None, live=None, on_node=None, nfd=True, **variables):
        self.settings = settings = read_settings(**{"gpu_driver_source": "preinstalled"} | variables)
        self.cluster = cluster = saved.cluster_of([node("gpu-1", "rhcos4.17", nfd=nfd, allocatable=1)], "nodes.yml")
        cluster |= {"is_saved": False, "olm": olm_survey.survey(Listings(**objects or {}), NAMESPACE)} | (live or {})
        cluster["nodes"]["gpu-1"] |= on_node or {}
        in_run, _verdict = saved.plan_nodes(cluster, [], {}, Asked.by(settings))
        desired = operator.plan(settings, cluster, in_run, {})
        self.is_olm, self.review = None, Review()
        try:
            self.is_olm = is_olm(settings, cluster)
            if self.is_olm:
                self.preview, self.actions = olm.preview(settings, cluster, desired.values(settings))
                self.review = gpu.foresee(settings, cluster, in_run, desired, self.preview)
                self.review.olm, self.target = self.actions, self.actions["target"]
                amend_for_olm(self.review)
                self.texts, self.spec = texts(self.preview["steps"]), self.preview["objects"][1]["spec"]
        except Blocked as error:
            self.review.blockers = error.findings
        self.blockers = {
            found.code: f"{found.message} {found.fix}" for found in desired.blockers + self.review.blockers
        }
        self.warnings = {found.code: found.message for found in self.review.warnings}
        self.images = {pull.ref for pull in self.review.pulls} - {settings.verify_image}
