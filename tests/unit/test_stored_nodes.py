"""A host's planning must not cost more in a larger cluster."""

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import stored_nodes
from support.whole_plan import Fleet

from tools.example_facts import bare_host, cluster, cluster_node


def test_only_the_fleets_plan_reads_all_nodes(monkeypatch):
    reads, read_all = [], stored_nodes.read_all
    monkeypatch.setattr(stored_nodes, "read_all", lambda folder: reads.append(folder) or read_all(folder))
    fleet = Fleet({name: bare_host(name) for name in "abc"}, cluster(*map(cluster_node, "abcd")))
    assert ([node.node for node in fleet.make().plan.nodes], len(reads)) == (["a", "b", "c"], 1)


def test_nodes_on_demand_behave_as_a_dictionary(tmp_path):
    nodes = {name: cluster_node(name) for name in ("a", "all", "n" * 253)}
    stored_nodes.store(tmp_path, nodes)
    found = stored_nodes.OnDemand(tmp_path)
    assert (found.get("b"), "all" in found, found["n" * 253]) == (None, True, nodes["n" * 253])
    assert list((found | {"b": {}}).items()) == [*nodes.items(), ("b", {})]
