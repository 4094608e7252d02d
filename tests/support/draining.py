"""Plan one node's time out of service."""

from dataclasses import asdict

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.drain import service

from tools.example_facts import read_settings


def planned(cluster, name, disruption, ends_all_pods=False, found_driver="580.126.20", **variables):
    node = NodePlan(name, name, found_driver=found_driver, drain=asdict(read_settings(**variables).drain))
    return service.plan(node, disruption, ends_all_pods, cluster)
