import ssl

import netaddr
import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import network as survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host import proxy
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import certificates, no_proxy
from support.certificates import make

from tools.example_facts import cluster, cluster_node, read_settings

PROXY = "http://proxy.example:3128"


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cas")
    return [[path.read_text() for path in make(folder, name)] for name in ("one", "two")]


def refusal(**variables):
    with pytest.raises(Blocked) as error:
        read_settings(**variables)
    assert [found.code for found in error.value.findings] == ["bad_setting"]
    return str(error.value)


def test_every_form_of_a_certificate_comes_out_the_same(pairs, tmp_path):
    (one, _), (two, _) = pairs
    forms = {
        "der": ssl.PEM_cert_to_DER_cert(one),
        "windows": ("\ufeffsubject=one\n" + one).replace("\n", "\r\n").encode(),
        "bundle": (one.strip() + two + one).encode(),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
        assert sorted(certificates.read([tmp_path / name]).values()) == sorted({one, two if name == "bundle" else one})


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (lambda pem, key: (pem + key).encode(), "holds a private key"),
        (lambda pem, key: b"", "is not a certificate"),
        (lambda pem, key: b"<html>Please log in</html>", "is not a certificate"),
        (lambda pem, key: ssl.PEM_cert_to_DER_cert(pem)[:-9], "is not a certificate"),
        (lambda pem, key: ssl.PEM_cert_to_DER_cert(pem) + b"more", "is not a certificate"),
        (lambda pem, key: ssl.PEM_cert_to_DER_cert(key.replace("PRIVATE KEY", "CERTIFICATE")), "is not a certificate"),
        (lambda pem, key: (pem + pem[:200]).encode(), "is cut off"),
        (lambda pem, key: pem.replace("\nMII", "\nMAI", 1).encode(), "holds a damaged certificate"),
        (lambda pem, key: pem.replace("CERTIFICATE", "X509 CRL").encode(), "X509 CRL"),
    ],
)
def test_what_is_no_certificate_is_refused(pairs, tmp_path, content, problem):
    (tmp_path / "ca").write_bytes(content(*pairs[0]))
    said = refusal(gpu_network_ca_files=[str(tmp_path / "ca")])
    assert f"{tmp_path}/ca" in said
    assert problem in said


def test_a_missing_file_is_refused(tmp_path):
    assert "cannot be read" in refusal(gpu_network_ca_files=[str(tmp_path / "ca")])


@pytest.mark.parametrize(
    "url",
    [
        "me:s3cret@proxy:3128",
        "socks5://me:s3cret@proxy",
        "http://me:s3cret$x@proxy",
        "http://me:s3cret/x@proxy",
        "http://me:s3cret@x@proxy",
        "http://me:s3cret@proxy:99999",
        "http://me:s3cret@proxy/proxy.pac",
        "http://me:s3cret@proxy\nX=1",
    ],
)
def test_a_bad_proxy_is_refused_and_not_repeated(url):
    assert "s3cret" not in refusal(gpu_network_proxy=url)


@pytest.mark.parametrize("entry", ["*", "10.1", "10.0.0.0/33", "10.*", "300.1.1.1", "http://a.example", "a'b"])
def test_an_exception_that_no_client_matches_is_refused(entry):
    assert entry in refusal(gpu_network_no_proxy=[entry])


def test_exceptions_take_the_form_that_most_clients_know():
    given = ["*.Corp.example., 10.1.2.3/16", "[FD00:0::1]", "10.0.0.1/32", "repo:8443", "[fd00::2]:80"]
    expected = [".corp.example", "10.1.0.0/16", "fd00::1", "10.0.0.1", "repo:8443", "[fd00::2]:80"]
    assert read_settings(gpu_network_no_proxy=given).network.no_proxy == expected


def direct(found, **variables):
    return proxy.environment(read_settings(gpu_network_proxy=PROXY, **variables), found)["no_proxy"]


def fleet(addresses, **network):
    nodes = (cluster_node(f"n{address}", addresses=[address]) for address in addresses)
    return cluster(*nodes, network=network)


def test_without_a_proxy_there_are_no_variables():
    assert proxy.environment(read_settings(gpu_network_no_proxy=["a"]), None) == {}


def test_ranges_are_merged_and_addresses_stay_for_simple_clients():
    ranges = {"pods": ["10.0.0.0/17", "fd00:1::/56"], "services": ["10.0.128.0/17"], "api": ["10.0.128.1"]}
    found = fleet(["192.168.0.2", "192.168.0.3", "fd00:9::5"], domains=["k8s.corp"], **ranges)
    found["nodes"]["n192.168.0.2"]["pod_ranges"] = ["10.0.1.0/24", "172.20.0.0/24"]
    registries = {"10.0.200.7:5000": {}, "203.0.113.9": {}}
    entries = direct(found, gpu_network_no_proxy=["10.1.0.0/16"], gpu_registries=registries).split(",")
    assert sorted(entries) == sorted(
        [
            *("10.0.0.0/15", "127.0.0.0/8", "172.20.0.0/24", "192.168.0.2/31", "fd00:1::/56"),
            *("10.0.128.1", "10.0.200.7", "127.0.0.1", "192.168.0.2", "192.168.0.3", "::1", "fd00:9::5"),
            *(".cluster.local", ".k8s.corp", ".svc", "cluster.example", "localhost"),
        ]
    )


def test_a_node_that_joins_changes_only_the_end():
    before, after = (
        direct(fleet(addresses, pods=["10.0.0.0/16"])) for addresses in (["10.9.0.1"], ["10.9.0.1", "10.8.0.1"])
    )
    assert before != after
    assert no_proxy.lasting_part(before) == no_proxy.lasting_part(after)


def test_a_large_fleet_gets_a_short_list_that_covers_it():
    addresses = [f"10.{number % 3}.{number % 251}.{number % 199}" for number in range(2000)]
    addresses += [f"fd00::{number * 7:x}" for number in range(500)]
    entries = direct(fleet(addresses)).split(",")
    covered = netaddr.IPSet(entry for entry in entries if "/" in entry)
    assert len(entries) < 80
    assert all(address in covered for address in addresses)
    assert "10.3.0.1" not in covered


class Api:
    def __init__(self, **objects):
        self.objects = objects

    def get(self, path):
        found = self.objects.get(path.rsplit("/", 1)[1].replace("-", "_"))
        if found == 403:
            raise ClusterError("cluster_denied", "No.", "", 403)
        return found


KUBEADM = "networking:\n  dnsDomain: k8s.corp\n  podSubnet: 10.244.0.0/16,fd00:1::/56\n  serviceSubnet: 10.96.0.0/12\n"
COREFILE = ".:53 {\n    kubernetes k8s.corp in-addr.arpa ip6.arpa {\n       pods insecure\n    }\n}\n"


def control_plane(name, *flags):
    return {"metadata": {"name": name, "namespace": "kube-system"}, "spec": {"containers": [{"command": list(flags)}]}}


def k3s(flags):
    return [{"metadata": {"annotations": {"k3s.io/node-args": flags}}}]


@pytest.mark.parametrize(
    ("api", "nodes", "pods", "expected"),
    [
        (
            Api(kubeadm_config={"data": {"ClusterConfiguration": KUBEADM}}, servicecidrs=403),
            [],
            [],
            {"pods": ["10.244.0.0/16", "fd00:1::/56"], "services": ["10.96.0.0/12"], "domains": ["k8s.corp"]},
        ),
        (
            Api(
                servicecidrs={"items": [{"spec": {"cidrs": ["10.96.0.0/16", "fd00:2::/112"]}}]},
                ippools={"items": [{"spec": {"cidr": "192.168.0.0/16"}}]},
                coredns={"data": {"Corefile": COREFILE}},
                kubernetes={"spec": {"clusterIPs": ["10.96.0.1"]}},
            ),
            [],
            [],
            {
                "pods": ["192.168.0.0/16"],
                "services": ["10.96.0.0/16", "fd00:2::/112"],
                "domains": ["k8s.corp"],
                "api": ["10.96.0.1"],
            },
        ),
        (
            Api(),
            [],
            [
                control_plane("kube-apiserver-a", "kube-apiserver", "--service-cluster-ip-range=10.43.0.0/16"),
                control_plane("kube-controller-manager-a", "--cluster-cidr=10.42.0.0/16", "--v=2"),
                control_plane("other", "--cluster-cidr=1.0.0.0/8"),
            ],
            {"pods": ["10.42.0.0/16"], "services": ["10.43.0.0/16"]},
        ),
        (
            Api(),
            k3s('["server","--cluster-cidr","10.52.0.0/16","--token","********"]') + k3s('["agent"]'),
            [],
            {"pods": ["10.52.0.0/16"], "services": ["10.43.0.0/16"]},
        ),
        (
            Api(
                kubeadm_config={"data": {"ClusterConfiguration": "controlPlaneEndpoint: api.k8s.corp:6443\n"}},
                kube_proxy={"data": {"kubeconfig.conf": "- cluster:\n    server: https://[fd00::9]:6443\n"}},
            ),
            [],
            [],
            {"api": ["[fd00::9]", "api.k8s.corp"]},
        ),
        (Api(cilium_config={"data": {"cluster-pool-ipv4-cidr": "10.8.0.0/14"}}), [], [], {"pods": ["10.8.0.0/14"]}),
        (Api(kube_proxy={"data": {"config.conf": 'clusterCIDR: ""\n'}}), [{"metadata": {}}], [], {}),
    ],
)
def test_where_a_cluster_shows_its_ranges(api, nodes, pods, expected):
    assert {key: found for key, found in survey.survey(api, nodes, pods, {}).items() if found} == expected


def test_the_survey_has_the_drivers_exceptions():
    values = {"driver": {"env": [{"name": "NO_PROXY", "value": "a,localhost"}, {"name": "X", "value": "s3cret"}]}}
    assert survey.survey(Api(), [], [], values)["driver_no_proxy"] == ["a,localhost"]
    values["gdrcopy"] = {"env": [{"name": "NO_PROXY", "value": "b,localhost"}]}
    assert survey.survey(Api(), [], [], values)["driver_no_proxy"] == ["a,localhost", "b,localhost"]
