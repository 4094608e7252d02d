"""OpenShift's objects, and the planning of images for them against a table of what registries hold."""

import json

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.mirror_rules import KINDS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components import gpu
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.unread import Asked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import images as image_checking

from tools.example_facts import read_settings

from .planning import document, render
from .saved_nodes import NFD, node

TAGS, DIGESTS, POLICY = KINDS
DIGEST = "sha256:" + "cd" * 32
TOOLKIT = f"quay.io/okd/content@{DIGEST}"


def coreos(name, system, os_id, version_id, build, kernel, **options):
    found = node(name, "rhcos4.17", **options)
    found["status"]["nodeInfo"] |= {"osImage": f"{system} {build}", "kernelVersion": kernel}
    labels = found["metadata"]["labels"]
    labels["node.openshift.io/os_id"] = os_id
    told = {"ID": os_id, "VERSION_ID": version_id, "OSTREE_VERSION": build}
    if options.get("nfd", True):
        labels |= {f"{NFD}system-os_release.{key}": value for key, value in told.items()}
        labels |= {f"{NFD}kernel-version.full": kernel.replace("+", "_")} | options.get("labels", {})
    return found


def version(number="4.17.3"):
    history = [{"state": "Completed", "version": number}]
    about = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}}
    return about | {"status": {"history": history}}


def stream(*builds, image=TOOLKIT):
    tags = [{"name": build, "from": {"kind": "DockerImage", "name": image}} for build in ("latest", *builds)]
    metadata = {"name": "driver-toolkit", "namespace": "openshift"}
    return {"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": metadata, "spec": {"tags": tags}}


def rule(kind, source, *mirrors, never=False, name="site"):
    entry = {"source": source, "mirrors": list(mirrors)} | (
        {"mirrorSourcePolicy": "NeverContactSource"} if never else {}
    )
    about = {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": {"name": name}}
    return about | {"spec": {KINDS[kind].key: [entry]}}


class Registries:
    """Answers as Lookups does. `statuses` are by the start of a reference; all else is present."""

    def __init__(self, statuses=None, release=None):
        self.statuses, self.release, self.rounds = statuses or {}, release, []

    def under(self, settings):
        self.settings = settings
        return self

    def images(self, requests):
        self.rounds.append([request["ref"] for request in requests])
        return [self._answer(**request) for request in requests]

    def _answer(self, ref, architectures, file=None):
        status = next((status for start, status in self.statuses.items() if ref.startswith(start)), "present")
        text = self.release if isinstance(self.release, str | None) else json.dumps(self.release)
        return {
            "ref": ref,
            "status": status,
            "digest": DIGEST if status == "present" else None,
            "nearest_tags": [],
            "message": "Why.",
            "file": dict.fromkeys(architectures, text) if file and status == "present" else None,
        }


def cluster_of(objects, live=True):
    return saved.cluster_of(objects, "nodes.yml") | {"is_saved": not live}


class Plan:
    def __init__(self, objects, registries=None, release="v26.7.0", live=True, **variables):
        settings, cluster = read_settings(**{"gpu_driver_source": "operator"} | variables), cluster_of(objects, live)
        nodes, verdict = saved.plan_nodes(cluster, [], {}, Asked.by(settings))
        desired = operator.plan(settings, cluster, nodes, {})
        result = gpu.foresee(settings, cluster, nodes, desired, render(release, desired.values(settings)))
        image_checking.check_release((registries or Registries()).under(settings), cluster, desired, result)
        self.work = image_checking.plan_mirrors(settings, cluster, nodes, [image.entry() for image in result.pulls])
        self.plan = document(nodes, settings, cluster, desired, result, okd=self.work, **vars(verdict))
        self.blockers, self.warnings = (
            {found["code"]: found for found in self.plan[kind]} for kind in ("blockers", "warnings")
        )
        self.images = {image["ref"]: image for image in self.plan["images"]}
