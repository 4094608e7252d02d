import pytest
import tomlkit
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.nvidia.plugins.filter.containerd_config import containerd_config
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import toml_secrets
from hypothesis import given, settings
from hypothesis import strategies as st
from lab.paths import PROJECT

SAMPLES = {path.stem: path.read_text() for path in (PROJECT / "tests/data/containerd").glob("*.toml")}
V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"


def plugins(text):
    return tomlkit.parse(text).unwrap()["plugins"]


@pytest.mark.parametrize("version", ["1.6.20", "1.7.24", "v2.1.9"])
@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_comments_are_kept_and_a_repeat_changes_nothing(name, version):
    edited = containerd_config(SAMPLES[name], version)
    comments = [line[line.index("#") :] for line in SAMPLES[name].splitlines() if "#" in line]
    assert [line[line.index("#") :] for line in edited.splitlines() if "#" in line] == comments
    assert 'BinaryName = "/usr/bin/nvidia-container-runtime"' in edited
    assert containerd_config(edited, version) == edited


@pytest.mark.parametrize(
    ("text", "version", "table"),
    [
        ("", "1.7.24", V2),
        ("", "2.1.9", V3),
        ("version = 2", "2.3.4", V2),
        ("version = 4", "2.3.4", V3),
        ('root = "/data"', "1.7.24", "cri"),
    ],
)
def test_the_schema_comes_from_the_file(text, version, table):
    found = plugins(containerd_config(text, version))
    assert list(found) == [table]
    assert found[table]["enable_cdi"] is True


def test_containerd_1_6_has_no_cdi_and_keeps_its_runc():
    cri = plugins(containerd_config("version = 2", "1.6.20"))[V2]
    assert "enable_cdi" not in cri
    assert list(cri["containerd"]["runtimes"]) == ["runc", "nvidia"]


@pytest.mark.parametrize(
    ("name", "asked", "expected"),
    [("kubeadm", None, True), ("kubeadm", "false", False), ("cni-only", True, True), ("cni-only", None, None)],
)
def test_the_cgroup_driver(name, asked, expected):
    handler = plugins(containerd_config(SAMPLES[name], "1.7.24", asked))[V2]["containerd"]["runtimes"]["nvidia"]
    assert handler["options"].get("SystemdCgroup") is expected


def test_a_sandboxed_default_runtime_is_not_the_model():
    text = SAMPLES["implicit-tables"] + (
        f'[plugins."{V2}".containerd]\ndefault_runtime_name = "kata"\n'
        f'[plugins."{V2}".containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
    )
    handler = plugins(containerd_config(text, "1.7.24"))[V2]["containerd"]["runtimes"]["nvidia"]
    assert (handler["runtime_type"], handler["options"]["SystemdCgroup"]) == ("io.containerd.runc.v2", True)


def test_windows_line_ends_and_a_byte_order_mark():
    edited = containerd_config("\ufeff" + SAMPLES["kubeadm"].replace("\n", "\r\n"), "1.7.24")
    assert edited == containerd_config(SAMPLES["kubeadm"], "1.7.24").replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("text", "version", "cause"),
    [
        ("version = 3", "1.7.24", "does not read config version 3"),
        ('disabled_plugins = ["cri"]', "1.7.24", "disabled_plugins"),
        ("version = 2\n[a]\n[a]", "1.7.24", "not valid TOML.*line 3"),
        ('{{ template "base" . }}', "1.7.24", "not valid TOML"),
        ("version = 2\nplugins = 1", "1.7.24", "plugins is not a table"),
        ("", 1.7, "quoted version"),
    ],
)
def test_refusal(text, version, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        containerd_config(text, version)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.sampled_from(["password", "auth", "identitytoken", "Authorization"]), st.booleans())
def test_any_secret_is_hidden_and_comes_back_after_the_edit(tail, key, in_list):
    secret = [f"s3cret{tail}"] if in_list else f"s3cret{tail}"
    data = {"version": 2, "login": {key: secret, "endpoint": "https://me:s3cret@mirror"}}
    hidden, secrets = toml_secrets.hide(tomlkit.dumps(data))
    assert "s3cret" not in hidden
    assert tomlkit.parse(toml_secrets.restore(containerd_config(hidden, "1.7.24"), secrets))["login"] == data["login"]
