import pytest
import tomlkit
from lab.paths import PROJECT

ORIGINAL = (PROJECT / "tests/data/containerd/kubeadm.toml").read_text()


@pytest.fixture
def root(host):
    with host.sudo():
        yield host


def test_containerd_has_the_handler_with_the_cgroup_driver_of_runc(root):
    cri = tomlkit.parse(root.check_output("containerd config dump"))["plugins"]["io.containerd.grpc.v1.cri"]
    assert cri["containerd"]["runtimes"]["nvidia"]["options"] == {
        "BinaryName": "/usr/bin/nvidia-container-runtime",
        "SystemdCgroup": True,
    }
    assert cri["containerd"]["default_runtime_name"] == "runc"
    assert cri.get("enable_cdi", False) == (" 1.7." in root.check_output("containerd --version"))
    assert root.check_output("ctr plugins ls id==cri").split()[-1] == "ok"


def test_every_other_line_and_the_mode_are_kept(root):
    config = root.file("/etc/containerd/config.toml")
    assert config.content_string.replace("enable_cdi = true", "enable_cdi = false").startswith(ORIGINAL)
    assert config.mode == 0o600


def test_the_original_is_saved_for_root_alone(root):
    saved = root.file("/var/lib/gpufleet/containerd-original.toml")
    assert (saved.content_string, saved.mode) == (ORIGINAL, 0o600)
