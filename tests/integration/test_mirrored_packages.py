"""Packages through a proxy, into a bundle, and from its mirror alone. The tests are the steps of one journey."""

import base64
import json

import pytest
from lab import proxy
from lab.hosts import Host
from lab.paths import RUN, WEB, WEB_ROOT
from support.ansible_runs import playbook, roles, site
from support.package_managers import held, nvidia
from support.tls_web import LOGIN, TlsWeb

HOME = RUN / "mirrored-packages"
# Only the proxy knows these names.
ORIGIN, MIRROR = "https://origin.lab.test:8451", "mirror.lab.test:8452"
OLD, NEW = "580.126.20", "580.178.04"
TWINS = {Host("twin-apt"): "apt", Host("twin-dnf", "almalinux 9.6"): "dnf"}
NODES = {Host("node-apt", user="ops"): "apt", Host("node-dnf", "almalinux 9.6"): "dnf"}
OTHERS = (Host("twin-zypper", "opensuse-leap 15.6"), Host("twin-pacman", "arch linux"))
SECRETS = ("w0rd:#", base64.b64encode(":".join(LOGIN.values()).encode()).decode(), "s3cret")
STATE = "find /etc /var/cache /var/lib/{apt,dpkg,dnf,rpm,gpufleet} -type f ! -name '*-shm' -printf '%p %T@\\n' || :"


class World:
    def __init__(self):
        (HOME / "www").mkdir(parents=True)
        self.origin = TlsWeb(HOME / "origin", WEB_ROOT, 8451)
        self.mirror = TlsWeb(HOME / "mirror", HOME / "www", 8452, LOGIN)
        self.everywhere = {"gpu_cluster_enabled": False, "gpu_network_proxy": proxy.start("package-proxy", 3129)}
        self.everywhere |= {"gpu_driver_repository": f"{ORIGIN}/cuda", "gpu_toolkit_repository": f"{ORIGIN}/toolkit"}
        self.connected = self.everywhere | {"gpu_network_ca_files": [str(self.origin.ca)]}
        self.disconnected = self.everywhere | {
            "gpu_mirror_lock_file": str(HOME / "lock.json"),
            "gpu_mirror_repository": f"https://{MIRROR}/gpu",
            "gpu_registries": {MIRROR: LOGIN | {"ca_file": str(self.mirror.ca)}},
        }

    def export(self, *options):
        variables = {"gpu_mirror_action": "export", "gpu_mirror_bundle": str(HOME / "bundle")} | self.connected
        return playbook("playbooks/mirror.yml", names(TWINS), *options, gpu_driver_version=NEW, **variables)


def names(*groups):
    return [host.name for group in groups for host in group]


def driver_of(host, manager):
    return nvidia(host.ssh, manager)["nvidia-driver-cuda"]


def keeps_secrets(result):
    assert [secret for secret in SECRETS if secret in result.output + json.dumps(result.plan)] == []
    return result


@pytest.fixture(scope="module")
def world(lab_hosts):
    for host in lab_hosts(*TWINS, *NODES, *OTHERS):
        patterns = ("apt/sources.list", "yum.repos.d/*.repo", "zypp/repos.d/*.repo", "pacman.conf")
        for file in (file for pattern in patterns for file in (host.root / "etc").glob(pattern)):
            file.write_text(file.read_text().replace(WEB, ORIGIN))
    started = World()
    yield started
    started.origin.stop()
    started.mirror.stop()
    proxy.stop("package-proxy")


def test_zypper_and_pacman_plan_with_the_proxy_and_the_ca(world):
    result = roles(["gpu_driver"], names(OTHERS), "--check", gpu_driver_version=OLD, **world.connected)
    assert result.passed().text.count(f"install and hold driver {OLD}") >= len(OTHERS)


def test_apt_and_dnf_install_with_the_proxy_and_the_ca(world):
    result = roles(["gpu_driver", "gpu_toolkit"], names(TWINS), "-vvv", gpu_driver_version=OLD, **world.connected)
    keeps_secrets(result.passed())
    assert [driver_of(*twin) for twin in TWINS.items()] == [OLD, OLD]


def test_an_export_has_what_its_hosts_have_installed_and_leaves_them_unchanged(world):
    before = [host.ssh(STATE) for host in TWINS]
    world.origin.take("GET")
    keeps_secrets(world.export("-vvv").passed())
    assert [host.ssh(STATE) for host in TWINS] == before
    for repository in json.loads((HOME / "bundle/lock.json").read_text())["packages"]["repositories"].values():
        found = {file["name"] for file in repository["packages"]}
        assert {"dkms", "nvidia-container-toolkit-base"} < found
        assert found & {"kernel-devel", "linux-headers-6.1.0-50-amd64"}
        assert not [name for name in found if name.startswith(("kernel-core", "linux-image"))]
    fetched = [path for path in world.origin.take("GET") if path.endswith((".deb", ".rpm"))]
    assert len(fetched) == len(set(fetched)) > 0


def test_the_mirror_alone_provisions_bare_hosts_and_upgrades_others(world):
    world.origin.stop()
    address = "127.0.0.1:8452"
    on_the_controller = {
        "gpu_mirror_action": "import",
        "gpu_mirror_bundle": str(HOME / "bundle"),
        "gpu_mirror_registry": "127.0.0.1:5000",
        "gpu_mirror_repository": f"https://{address}/gpu",
        "gpu_registries": {address: LOGIN | {"ca_file": str(world.mirror.ca)}},
    }
    keeps_secrets(playbook("playbooks/mirror.yml", [], "-vvv", **world.disconnected | on_the_controller).passed())

    result = site(names(NODES, TWINS), "-vvv", "--diff", gpu_max_unavailable=4, **world.disconnected)
    keeps_secrets(result.passed())
    for host, manager in (NODES | TWINS).items():
        assert driver_of(host, manager) == NEW
        assert {"nvidia-driver-cuda", "nvidia-container-toolkit"} < held(host.ssh, manager)
        assert host.ssh(f"grep -rlsF -e '{SECRETS[0]}' -e {SECRETS[1]} /etc /var/lib/gpufleet /var/log /tmp || :") == ""


def test_rollback_and_remove_need_no_repository(world):
    world.mirror.stop()
    back = playbook("playbooks/rollback.yml", names(TWINS), gpu_max_unavailable=2, **world.disconnected).passed()
    assert "gpu_mirror_lock_file would move it forward again" in back.text
    assert [driver_of(*twin) for twin in TWINS.items()] == [OLD, OLD]
    removal = {"gpu_remove_confirm": True, "gpu_max_unavailable": 2}
    playbook("playbooks/remove.yml", names(NODES), **removal, **world.disconnected).passed()
    assert [nvidia(host.ssh, manager) for host, manager in NODES.items()] == [{}, {}]
