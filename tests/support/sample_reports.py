"""Reports from the real planner and the real doctor that, between them, have every key."""

import json

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import PlatformWork
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import rollout

from tools import example_facts as example

from . import doctor_runs
from .planning import Planned, document, named
from .saved_nodes import node
from .sick_clusters import unpulled


def plans(talos_site):
    settings = example.read_settings()
    cluster = example.cluster(example.cluster_node("a"))
    host = example.plan_host(example.bare_host("a", driver={"conflicting_modules": ["nouveau"]}), settings, cluster)
    talos_site.add()
    order, okd = rollout.plan([host], cluster, 1), PlatformWork(steps=named("a step"))
    missing = {"/driver:": {"status": "missing", "pulled_from": "mirror.example/driver:1"}}
    return [
        document([host, talos_site.plan()], settings, cluster, okd=okd, rollout=order),
        Planned([node("a")], answers=missing, gpu_driver_source="operator", gpu_image_check="warn").plan,
    ]


def doctors(folder):
    objects = [node("a", "amzn2"), *unpulled("driver", "nvcr.io/nvidia/driver:550.90.07-amzn2")]
    (folder / "saved.json").write_text(json.dumps({"kind": "List", "items": objects}))
    return [
        doctor_runs.doctor(gpu_doctor_file=str(folder / "saved.json")).report,
        doctor_runs.doctor(gpu_doctor_file=str(folder / "absent.json"), fails=True).report,
    ]
