"""The node's side of runtimes: reading TOML, units and the kubelet's files, and comparing configurations."""

import pytest
import tomlkit
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import (
    containerd,
    distributions,
    effective_config,
    kubelet,
    toml_read,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import units as runtime_units
from hypothesis import given, settings
from hypothesis import strategies as st
from lab.paths import PROJECT

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x1b"), max_size=12)
VALUES = st.recursive(
    st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)
LAYOUTS = (
    'a . "b.c" = """\none \\\n  two"""\nd = [ # why\n  \'C:\\x\',\n]\n[[e]]\nf = {g = 1}\n[[e]]\n[e.h]\ni = true # so\n'
)


@pytest.mark.parametrize(
    "text", [LAYOUTS, *(path.read_text() for path in (PROJECT / "tests/data/containerd").iterdir())], ids=len
)
def test_toml_is_read_as_a_full_parser_reads_it(text):
    assert toml_read.load(text) == toml_read.load(text.replace("\n", "\r\n")) == tomlkit.parse(text).unwrap()


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(TEXT, VALUES, max_size=4))
def test_any_toml_is_read(data):
    text = tomlkit.dumps(data)
    assert toml_read.load(text) == tomlkit.parse(text).unwrap()


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("[]{}=,.\"'\\ab1 \n#"))
def test_broken_toml_is_an_error_that_quotes_nothing(text):
    with pytest.raises(ValueError, match=r"^line \d+ is not valid TOML$"):
        toml_read.load(f"{text}\npassword")


def test_a_units_command_is_its_last_one(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime_units, "UNIT_FOLDERS", (str(tmp_path),))
    (tmp_path / "k3s.service").write_text(
        "ExecStartPre=/bin/true\nExecStart=/bin/k3s \\\n  server \\\n\t'-d' \\\n'/data'\n"
    )
    assert runtime_units.option(runtime_units.start_command("k3s.service"), "data-dir", "d") == "/data"
    (tmp_path / "k3s.service.d").mkdir()
    (tmp_path / "k3s.service.d/site.conf").write_text("ExecStart=\nExecStart=/bin/k3s agent --data-dir=/other\n")
    assert runtime_units.start_command("k3s.service") == ["/bin/k3s", "agent", "--data-dir=/other"]


@pytest.mark.parametrize(
    ("flags", "config", "expected"),
    [
        ("", "", None),
        (
            "",
            '{"a": 1, "cgroupDriver": "systemd", "containerRuntimeEndpoint": "unix:///a.sock"}',
            ("/a.sock", "systemd"),
        ),
        ("", '# cgroupDriver: cgroupfs\ncgroupDriver: systemd # so\ncontainerRuntimeEndpoint: ""\n', (None, "systemd")),
        ('ARGS="--container-runtime-endpoint=unix:///b.sock --v=2"', "containerRuntimeEndpoint: /a", ("/b.sock", None)),
    ],
)
def test_a_stopped_kubelet_is_known_by_kubeadms_files(flags, config, expected, tmp_path, monkeypatch):
    (tmp_path / "flags").write_text(flags)
    (tmp_path / "config").write_text(config)
    monkeypatch.setattr(kubelet, "KUBEADM_FLAGS", str(tmp_path / "flags"))
    monkeypatch.setattr(kubelet, "KUBEADM_CONFIGS", [str(tmp_path / "config")])
    found = kubelet.facts(can_see_processes=False)
    assert (found and (found["socket"], found["cgroup_driver"])) == expected


@pytest.mark.parametrize(
    ("template", "phrase"),
    [
        ('{{ template "base" . }}\n[plugins.x.containerd.runtimes.kata]', None),
        ("{{ range $k, $v := .ExtraRuntimes }}{{ end }}", None),
        ("[plugins.x.containerd.runtimes.'nvidia']", None),
        ('{{ template "base" . }}\n[plugins.x.containerd.runtimes."nvidia"]', "adds it again"),
        ('# {{ template "base" . }}\nversion = 3', "leaves out"),
    ],
)
def test_templates_of_k3s(template, phrase, tmp_path):
    (tmp_path / "config-v3.toml.tmpl").write_text(template)
    obstacle = distributions._template_obstacle("k3s", str(tmp_path))
    assert phrase in obstacle["message"] if phrase else obstacle is None


def test_only_the_handler_cdi_and_an_asked_default_may_differ():
    def config(default, **handlers):
        return {"cri": {"containerd": {"default_runtime_name": default, "runtimes": handlers}}}

    runc = {"runtime_type": "runc", "options": {"SystemdCgroup": True, "Root": ""}}
    before = config("runc", runc=runc, kata={"runtime_type": "kata"}) | {"mirrors": {"docker.io": ["https://a"]}}
    after = config("nvidia", runc={"runtime_type": "runc"}, nvidia=runc, wasm=runc) | {"enable_cdi": True}
    lost = [
        "cri.containerd.runtimes.kata.runtime_type",
        "cri.containerd.runtimes.runc.options.SystemdCgroup",
        "mirrors.docker.io",
    ]
    assert effective_config.differences(before, after, sets_default=True) == lost
    assert effective_config.differences(before, after, sets_default=False) == [
        "cri.containerd.default_runtime_name",
        *lost,
    ]


def test_an_old_containerd_starts_a_relative_glob_elsewhere(tmp_path):
    (tmp_path / "site.d").mkdir()
    for name in ("config.toml", "plain.toml", "site.d/a.toml"):
        (tmp_path / name).write_text('imports = ["plain.toml", "site.d/*.toml"]' if name == "config.toml" else "")
    main = str(tmp_path / "config.toml")
    assert [len(containerd.config_files(main, globs_from)) for globs_from in (None, "/")] == [3, 2]


def test_a_list_that_crio_derives_may_change_its_order():
    before, after = ({"workloads": {"w": {"DisallowedAnnotations": list(order)}}} for order in ("ab", "ba"))
    assert effective_config.differences(before, after, sets_default=False) == []
