"""Made-up discovery results, for the example fleet and the unit tests."""

from __future__ import annotations

from itertools import starmap
from pathlib import Path
from typing import Any

from ansible.utils.vars import merge_hash
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import projection as node_objects
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts.rdma import VERBS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.facts import DevicePlugin
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import HOST_PARTS, NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings

from . import example_packages, example_runtime
from .example_packages import DRIVER_VERSION

KERNEL = "6.8.0-90-generic"


def read_settings(**variables: Any) -> settings.Settings:
    return settings.read(list(variables), variables.__getitem__, Path.cwd())[0]


def bare_host(name: str, system: str = "ubuntu 24.04", gpus: tuple[str, ...] = ("2330",), **changes: Any) -> Any:
    system_id, version = system.split()
    facts = {
        "hostname": name,
        "ids": {"boot_id": "first", "machine_id": "", "system_uuid": ""},
        "machine": "x86_64",
        "os": {"id": system_id, "version_id": version, "pretty_name": system.title()},
        "environment": "machine",
        "systemd": True,
        "secure_boot": False,
        "signing": {
            "enforced": changes.get("secure_boot", False),
            "certificate": "/var/lib/dkms/mok.pub",
            "enrolled": False,
        },
        "gpus": [
            {"address": f"0000:{slot:02x}:00.0", "device_id": gpu, "bound_to": None} for slot, gpu in enumerate(gpus)
        ],
        "fabric": None,
        "rdma": None,
        "kernel": {
            "running": KERNEL,
            "next_boot": KERNEL,
            "installed": [KERNEL],
            "targets": [KERNEL],
            "with_headers": [],
            "can_load_modules": True,
        },
        "driver": {
            "loaded": None,
            "has_uvm": False,
            "built": {KERNEL: None},
            "has_dkms": False,
            "programs": [],
            "foreign_modules": [],
            "build_log": None,
            "kernel_log": None,
            "smi": {"path": None, "gpus": 0, "mig_devices": 0, "status": 0, "error": None},
            "from_operator": False,
            "from_runfile": False,
            "conflicting_modules": [],
            "initramfs": "stale",
            "initramfs_command": ["update-initramfs", "-u", "-k", "all"],
            "persistence": {"enablement": "not-found", "active": False, "log": None},
        },
        **example_runtime.facts(),
        **example_packages.facts(system),
        "files": dict.fromkeys(paths.MANAGED_FILES),
        "loose_files": [],
    }
    return merge_hash(facts, changes)


def working_driver(version: str = DRIVER_VERSION, gpus: int = 1) -> dict[str, Any]:
    module = {"version": version, "kernel_module": "open"}
    smi = {"path": "/usr/bin/nvidia-smi", "gpus": gpus, "mig_devices": 0, "status": 0, "error": None}
    return {"loaded": module, "has_uvm": True, "built": {KERNEL: module}, "has_dkms": True, "smi": smi}


def cluster_node(name: str, **changes: Any) -> Any:
    about = {"ready": True, "boot_id": "first", "architecture": "amd64", "runtime": "containerd://1.7.24"}
    return node_objects.project_node({"metadata": {"name": name}}) | about | changes


def cluster(*nodes: Any, **changes: Any) -> Any:
    empty: dict[str, Any] = {
        "is_saved": False,
        "other_inputs": [],
        "policy": None,
        "installed_version": None,
        "installed_driver": {},
        "installed_cdi": None,
        "namespace_labels": None,
        "device_plugin": dict.fromkeys(DevicePlugin.__annotations__),
        "sharing": None,
        "openshift": None,
        "mirror_rules": None,
        "olm": None,
    }
    about = {"server": "https://cluster.example:6443", "version": "v1.34.3"}
    return about | {"nodes": {found["name"]: found for found in nodes}} | empty | changes


def plan_host(facts: Any, chosen: settings.Settings, found_cluster: Any = None, **answer_changes: Any) -> NodePlan:
    arguments = (facts["hostname"], "", chosen, facts, found_cluster, HOST_PARTS)
    requests = node.plan_host(*arguments, {}).package_requests
    answers = {
        part: example_packages.answer(request) | answer_changes.get(part, {}) for part, request in requests.items()
    }
    return node.plan_host(*arguments, answers)


def with_adapters(*rates: float, **changes: Any) -> dict[str, Any]:
    """The value of the fact rdma. Each adapter has one port, and that of a rate of 0 is down."""

    def adapter(number: int, rate: float) -> dict[str, Any]:
        states = (
            {"state": "ACTIVE", "physical_state": "LinkUp"} if rate else {"state": "DOWN", "physical_state": "Polling"}
        )
        about = {"name": f"mlx5_{number}", "address": f"0000:{0x60 + number:x}:00.0", "model": "MT4129"}
        return about | {
            "firmware": "28.39.1002",
            "ports": [{"number": 1, "rate": rate or 40.0, "link_layer": "InfiniBand", **states}],
        }

    adapters, unit = list(starmap(adapter, enumerate(rates))), {"enablement": "not-found", "active": False, "log": None}
    found: dict[str, Any] = {"on_bus": [it["address"] for it in adapters], "adapters": adapters, "nearest": {}}
    found |= {"switch_ports": [], "redirecting": [], "translated": [], "is_settling": False, "ofed": None, "loaded": []}
    found |= {"built": {KERNEL: list(VERBS)}, "memlock": {"containerd.service": {"at_start": False, "now": False}}}
    return (
        found
        | {
            "can_lift_memlock": True,
            "drop_ins": {},
            "unit": unit,
            "has_setpci": True,
            "imex": unit | {"has_channel": False, "has_failed": False},
        }
        | changes
    )
