"""The inventory's decisions, and the plugin under the real ansible-inventory with a server that only lists Nodes."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from ansible_collections.gpufleet.nvidia.plugins.inventory.nodes import EXAMPLES
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared import label_selectors
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.inventory import addresses, hosts, members
from lab.paths import PROJECT
from support.saved_nodes import NFD, node

TOKEN = "inventory-s3cret"
PLUGIN = "plugin: gpufleet.nvidia.nodes\n"
TEMPLATE = "{{ 6 * 7 }}"


def at(found, **kinds):
    found["status"]["addresses"] = [{"type": kind, "address": it} for kind, listed in kinds.items() for it in listed]
    return found


def choose(*nodes, networks=(), selector="", strict=False):
    listing = hosts.listing(list(nodes), bool(selector))
    return members.choose(listing, addresses.parse_networks(list(networks)), selector, strict)


def only_host(found):
    (host,) = hosts.listing([found], is_selected=True)["hosts"]
    return host


def names(chosen):
    return [host["name"] for host, _variables in chosen.hosts]


def test_a_node_is_taken_for_any_sign_of_a_gpu():
    chosen = choose(
        node("labelled"),
        node("plain", gpu=False),
        node("offers", nfd=False, allocatable=1),
        node("tainted", nfd=False, taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]),
        node("cloud", nfd=False, labels={"cloud.google.com/gke-accelerator": "nvidia-l4"}),
        node("windows", labels={"kubernetes.io/os": "windows"}),
        node("master", nfd=False, labels={"node-role.kubernetes.io/control-plane": ""}),
    )
    assert (names(chosen), chosen.warnings) == (["labelled", "offers", "tainted", "cloud"], [])


def test_a_new_cluster_needs_a_selector():
    fresh = node("a", nfd=False), node("b", nfd=False)
    (warning,) = choose(*fresh).warnings
    assert "whether a, b have a GPU" in warning
    chosen = choose(*fresh, selector="gpu")
    assert (names(chosen), chosen.warnings) == (["a", "b"], [])


@pytest.mark.parametrize(("selector", "cause"), [("", "No Node shows"), ("gpu", "matches the selector gpu")])
def test_an_empty_group_is_explained(selector, cause):
    assert cause in choose(selector=selector).warnings[0]


@pytest.mark.parametrize("nfd", [True, False])
@pytest.mark.parametrize(
    ("system", "platform"),
    [("ubuntu24.04", "ubuntu"), ("arch", "arch"), ("talos1.6", "talos"), ("okd4.13", "okd"), ("rhcos4.17", "okd")],
)
def test_the_platform_is_the_same_before_and_after_nfd(system, platform, nfd):
    assert only_host(node("a", system, nfd=nfd))["platform"] == platform


def test_nfd_names_only_a_system_that_the_kubelet_does_not():
    found = node("a", "debian12", labels={f"{NFD}system-os_release.ID": "sle-micro"})
    assert only_host(found)["platform"] == "debian"
    found["status"]["nodeInfo"]["osImage"] = "Another Linux"
    assert only_host(found)["platform"] == "sle_micro"


@pytest.mark.parametrize(
    ("product", "model"),
    [
        ("NVIDIA-H100-80GB-HBM3", "h100_80gb_hbm3"),
        ("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb-SHARED", "h100_80gb_hbm3"),
        ("Tesla-T4-SHARED", "tesla_t4"),
        ("", "unknown"),
    ],
)
def test_sharing_does_not_move_a_node_to_another_model(product, model):
    assert only_host(node("a", labels={hosts.PRODUCT: product}))["model"] == model


@pytest.mark.parametrize(
    ("networks", "address"),
    [
        ([], "10.0.0.5"),
        (["192.0.2.0/24", "10.0.0.0/8"], "192.0.2.5"),
        (["172.16.0.0/12", "fd00::/64", "10.0.0.0/8"], "fd00::5"),
        (["::/0"], "fd00::5"),
        (["192.0.2.5"], "192.0.2.5"),
        (["10.0.0.1/24"], "10.0.0.5"),
    ],
)
def test_the_first_network_with_an_address_wins(networks, address):
    found = at(node("a"), Hostname=["a"], ExternalIP=["192.0.2.5"], InternalIP=["10.0.0.5", "fd00::5"])
    ((_host, variables),) = choose(found, networks=networks).hosts
    assert variables == {"gpu_node_name": "a", "ansible_host": address}


@pytest.mark.parametrize("entry", ["10.1/16", "10.0.0.0/33", "fd00::/129", "example.com", "", "10"])
def test_a_bad_network_is_named(entry):
    with pytest.raises(Blocked, match=f"networks has '{entry}'"):
        addresses.parse_networks([entry])


def test_a_node_outside_the_networks_is_left_out_unless_nothing_connects_to_it():
    nodes = [at(node(system, system), InternalIP=["192.0.2.5"]) for system in ("arch", "talos1.6", "okd4.13")]
    chosen = choose(*nodes, networks=["10.0.0.0/8"])
    assert [variables for _host, variables in chosen.hosts] == [{"gpu_node_name": "okd4.13"}]
    assert "No address of arch (192.0.2.5), talos1.6 (192.0.2.5) is in 10.0.0.0/8" in chosen.warnings[0]
    with pytest.raises(Blocked, match="No address of arch"):
        choose(*nodes, networks=["10.0.0.0/8"], strict=True)


def test_no_template_or_option_gets_from_a_node_into_the_inventory():
    found = node("a", labels={"note": TEMPLATE, hosts.PRODUCT: TEMPLATE, f"{NFD}system-os_release.ID": TEMPLATE})
    found["status"]["nodeInfo"] |= {"osImage": TEMPLATE, "kernelVersion": TEMPLATE}
    host = only_host(at(found, InternalIP=[TEMPLATE, "-oUser=other"], Hostname=["a"]))
    assert "{{" not in json.dumps(host)
    assert host["addresses"] == ["a"]


class Nodes(BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.asked.append(query)
        selector = label_selectors.parse(query["labelSelector"]) if "labelSelector" in query else {}
        matching = [it for it in self.server.nodes if label_selectors.matches(selector, it["metadata"]["labels"])]
        # A server may send fewer than the limit.
        start = int(query.get("continue", 0))
        page = {
            "items": matching[start : start + 2],
            "metadata": {"continue": str(start + 2) * (start + 2 < len(matching))},
        }
        is_known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        self.send_response(200 if is_known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(page if is_known else {"message": "Unauthorized"}).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server():
    marked = {"example.com/gpu": "true", "topology.kubernetes.io/zone": "east"}
    with HTTPServer(("127.0.0.1", 0), Nodes) as running:
        running.asked, running.url = [], f"http://127.0.0.1:{running.server_port}"
        running.nodes = [
            node("cpu-1", gpu=False),
            at(node("gpu-1", labels=marked | {hosts.PRODUCT: "NVIDIA-L4"}), InternalIP=["10.20.0.1", "fd00:20::1"]),
            at(node("gpu-2", "talos1.13", labels=marked), InternalIP=["192.0.2.2", "10.20.0.2"]),
        ]
        running.nodes[2]["spec"]["unschedulable"] = True
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def inventory(server, tmp_path):
    """The listing and what was said. Only the test's own server can be found."""

    def read(source, flush=False, **variables):
        if isinstance(source, str):
            (tmp_path / "nodes.yml").write_text(source)
            source = tmp_path / "nodes.yml"
        environment = {name: os.environ[name] for name in ("PATH", "LC_ALL", "LANG") if name in os.environ} | {
            "HOME": str(tmp_path),
            "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"),
            "K8S_AUTH_HOST": server.url,
            "K8S_AUTH_API_KEY": TOKEN,
        }
        # The ansible-inventory of 2.16 has no such option.
        flushing = [("playbook", "--flush-cache", "--list-hosts", PROJECT / "playbooks/doctor.yml")] if flush else []
        for program, *options in [*flushing, ("inventory", "--list", "--export")]:
            done = subprocess.run(
                [Path(sys.executable).with_name(f"ansible-{program}"), "-i", source, *options],
                env={name: value for name, value in (environment | variables).items() if value},
                cwd=tmp_path,
                input="",
                capture_output=True,
                text=True,
                check=True,
            )
        assert TOKEN not in done.stdout + done.stderr
        return json.loads(done.stdout), " ".join(done.stderr.split())

    return read


def test_the_example_site_gets_groups_and_few_variables(inventory):
    listed, said = inventory(PROJECT / "inventories/from-cluster")
    assert {name: group["hosts"] for name, group in listed.items() if "hosts" in group} == {
        "gpu_nodes": ["gpu-1", "gpu-2"],
        "gpu_platform_ubuntu": ["gpu-1"],
        "gpu_platform_talos": ["gpu-2"],
        "gpu_model_l4": ["gpu-1"],
        "gpu_model_unknown": ["gpu-2"],
        "zone_east": ["gpu-1", "gpu-2"],
    }
    assert "gpu_model_l4" in listed["gpu_nodes"]["children"]
    assert listed["gpu_platform_ubuntu"]["vars"] == {"ansible_user": "ubuntu"}
    assert listed["_meta"]["hostvars"]["gpu-1"] == {"ansible_host": "10.20.0.1", "gpu_node_name": "gpu-1"}
    assert said == ""


def test_each_example_runs(inventory):
    listings, said = zip(*map(inventory, EXAMPLES.split("---\n")[1:]), strict=True)
    bare, selected, constructed = listings
    assert set(said) == {""}
    assert bare["gpu_nodes"]["hosts"] == ["gpu-1", "gpu-2"]
    assert [host["ansible_host"] for host in selected["_meta"]["hostvars"].values()] == ["fd00:20::1", "10.20.0.2"]
    assert [host["ansible_user"] for host in constructed["_meta"]["hostvars"].values()] == ["ubuntu", "admin"]
    assert constructed["out_of_service"]["hosts"] == ["gpu-2"]


def test_the_cache_serves_only_the_same_question_and_holds_no_secret(inventory, server, tmp_path):
    cached = f"{PLUGIN}cache: true\ncache_plugin: jsonfile\ncache_connection: {tmp_path}/cache\n"

    def addresses_from(*arguments, **variables):
        return [host["ansible_host"] for host in inventory(*arguments, **variables)[0]["_meta"]["hostvars"].values()]

    assert addresses_from(cached) == ["10.20.0.1", "192.0.2.2"]
    server.asked.clear()
    del server.nodes[1]
    assert (addresses_from(cached + "networks: [10.0.0.0/8]"), server.asked) == (["10.20.0.1", "10.20.0.2"], [])
    assert addresses_from(cached + "selector: example.com/gpu") == ["192.0.2.2"]
    assert addresses_from(cached, K8S_AUTH_HOST=f"{server.url}/another-cluster") == ["192.0.2.2"]
    assert addresses_from(cached, flush=True) == ["192.0.2.2"]
    stored = [file.read_text() for file in (tmp_path / "cache").iterdir()]
    assert len(stored) == 3
    assert not any(TOKEN in text or "gpu-1" in text for text in stored)


@pytest.mark.parametrize(
    ("source", "variables", "phrase"),
    [
        ("selecter: gpu", {}, "Unknown option selecter"),
        ("selector: a b", {}, "selector has 'a b'"),
        ("strict: true\ncompose: {zone: node.absent}", {}, "Could not set zone for host gpu-1"),
        ("", {"K8S_AUTH_API_KEY": "expired"}, "must be able to list Nodes"),
        ("kubeconfig: damaged", {"K8S_AUTH_HOST": ""}, "damaged is not a kubeconfig file"),
    ],
)
def test_what_is_wrong_is_named(inventory, tmp_path, source, variables, phrase):
    (tmp_path / "damaged").write_text(f"users: [token: {TOKEN}: [")
    assert phrase in inventory(PLUGIN + source, **variables)[1]
