"""Run the real planner on a made-up fleet. It contacts nothing."""

from __future__ import annotations

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import fleet
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.reports import plan as report

from . import example_facts as example


def main() -> None:
    hosts = [
        *(example.bare_host(f"train-{number}", gpus=("2330",) * 4) for number in (1, 2, 3)),
        example.bare_host("infer-1", "ubuntu 22.04", ("27b8",), driver=example.working_driver("570.172.08")),
        example.bare_host("legacy-1", "ubuntu 22.04", ("1db1", "1db1"), driver={"conflicting_modules": ["nouveau"]}),
        example.bare_host("new-1", "debian 12", gpus=("2901",), secure_boot=True),
    ]
    settings = example.read_settings()
    cluster = example.cluster(*(example.cluster_node(host["hostname"]) for host in hosts))
    nodes = [example.plan_host(host, settings, cluster) for host in hosts]
    release = fleet.PlannedRelease(operator.plan(settings, cluster, nodes, {}))
    print(
        report.render(fleet.FleetPlan(nodes=nodes, settings=settings, cluster=cluster, releases=[release]).document())
    )
    print(
        "The fleet is made up, and the planner is the real one. With blockers, site.yml stops here and changes nothing."
    )


if __name__ == "__main__":
    main()
