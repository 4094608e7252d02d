import copy
import io
import json
import tarfile

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import chart, image_values, pull_secret
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry import mirrors

MIRRORS = {"nvcr.io": "m.example/nvcr", "registry.k8s.io": "m.example/k8s", "docker.io": "m.example/hub"}
NFD = "node-feature-discovery"
DEFAULTS = {
    "driver": {
        "repository": "nvcr.io/nvidia",
        "image": "driver",
        "version": "580",
        "imagePullSecrets": [],
        "manager": {"repository": "nvcr.io/nvidia/cloud-native", "image": "k8s-driver-manager", "version": "v1"},
    },
    "dcgm": {"enabled": False, "repository": "nvcr.io/nvidia/cloud-native", "image": "dcgm", "version": "4"},
    "vgpuManager": {"repository": "", "image": "vgpu-manager", "version": ""},
    NFD: {
        "image": {"repository": "registry.k8s.io/nfd/nfd"},
        "imagePullSecrets": [],
        "global": {"imagePullSecrets": []},
    },
}


def pod(image, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": image}], **spec}}


@pytest.mark.parametrize(
    ("ref", "prefixes", "moved"),
    [
        ("nvcr.io/nvidia/driver:1", {"nvcr.io/": "m.io/n/"}, "m.io/n/nvidia/driver:1"),
        ("nvcr.io/nvidia/k8s/a:1", {"nvcr.io/nvidia/k8s": "b.io", "nvcr.io": "a.io"}, "b.io/a:1"),
        ("nvcr.io/nvidia/k8s-a:1", {"nvcr.io/nvidia/k8s": "b.io", "nvcr.io": "a.io"}, "a.io/nvidia/k8s-a:1"),
        ("nvcr.io/nvidia/cuda@sha256:ab", {"nvcr.io/nvidia/cuda": "m.io/base"}, "m.io/base@sha256:ab"),
        ("nvcr.io/nvidia/cuda:12", {"nvcr.io/nvidia/cuda": "m.io/base"}, "m.io/base:12"),
        ("NVCR.io/nvidia/cuda", {"nvcr.io": "m.io"}, "m.io/nvidia/cuda"),
        ("nvcr.io.example/a:1", {"nvcr.io": "m.io"}, None),
        ("nvcr.io:5000/a:1", {"nvcr.io": "m.io"}, None),
        ("localhost/a:1", {"docker.io": "m.io"}, None),
        ("busybox:1.36", {"docker.io": "m.io"}, "m.io/library/busybox:1.36"),
        ("index.docker.io/busybox", {"docker.io/library": "m.io"}, "m.io/busybox"),
        ("nvidia/cuda:12", {"docker.io/nvidia": "m.io/n"}, "m.io/n/cuda:12"),
        ("docker.io/library/busybox:1", {"busybox": "m.io/box"}, "m.io/box:1"),
        ("nvcr.io/nvidia/a:1", {"nvcr.io": "nvcr.io/ours"}, "nvcr.io/ours/nvidia/a:1"),
        ("a.io/x:1", {"a.io": "b.io", "b.io": "c.io"}, "b.io/x:1"),
        ("", {"docker.io": "m.io"}, None),
    ],
)
def test_a_reference_moves_once(ref, prefixes, moved):
    assert mirrors.rewrite(ref, prefixes) == (moved or ref)
    assert mirrors.rewrite(moved or ref, prefixes) == (moved or ref)


@pytest.mark.parametrize("target", ["https://m.io", "", None, 5, "m.io/a b", "robot:s3cret@m.io"])
def test_a_target_that_is_no_prefix_is_a_fault(target):
    (fault,) = mirrors.faults({"nvcr.io": target, "[::1]:5000/a_b": "m.io:443/x/"})
    assert "s3cret" not in fault


def test_only_the_values_that_change_are_added():
    given = {"driver": {"version": "570"}, "cdi": None}
    before = copy.deepcopy((DEFAULTS, given))
    values = image_values.with_mirrors(DEFAULTS, given, MIRRORS)
    assert values == {
        "cdi": None,
        "driver": {
            "version": "570",
            "repository": "m.example/nvcr/nvidia",
            "manager": {"repository": "m.example/nvcr/nvidia/cloud-native"},
        },
        "dcgm": {"repository": "m.example/nvcr/nvidia/cloud-native"},
        NFD: {"image": {"repository": "m.example/k8s/nfd/nfd"}},
    }
    assert (DEFAULTS, given) == before
    assert image_values.with_mirrors(DEFAULTS, values, MIRRORS) == values
    assert image_values.hosts(DEFAULTS, values) == {"m.example"}
    assert image_values.hosts(DEFAULTS, {"dcgm": {"repository": "a.io"}}) == {"a.io", "nvcr.io", "registry.k8s.io"}


def test_a_mirror_of_one_image_can_rename_it():
    values = image_values.with_mirrors(DEFAULTS, {}, {"nvcr.io/nvidia/driver": "m.example/signed-driver"})
    assert values == {"driver": {"repository": "m.example", "image": "signed-driver"}}


@pytest.mark.parametrize(
    "given",
    [
        {"driver": {"repository": "", "version": "", "image": "nvcr.io/nvidia/driver:1"}},
        {"driver": {"repository": None, "version": None, "image": "nvcr.io/nvidia/driver@sha256:ab"}},
        {"operator": {"env": [{"name": "A", "value": "b/c"}, {"name": "GDS_IMAGE", "value": "nvcr.io/fs:1"}]}},
        {"operator": {"env": [{"name": "USE_IMAGE", "value": "true"}]}, "a": {"image": {"repository": "nvcr.io/a"}}},
        {"kata": {"runtimeClasses": [{"artifacts": {"url": "nvcr.io/kata:1"}}], "url": "https://a.example/b"}},
        {"extraObjects": [pod("nvcr.io/a:1", initContainers=[{"image": "{{ .Values.image }}"}])]},
        {"extraObjects": ["apiVersion: v1\nkind: Pod\nimage: 'nvcr.io/a:{{ .Chart.Version }}'\n"]},
        {"extraObjects": ["apiVersion: v1\nkind: {{ .A }}\nrepository: nvcr.io\nimage: driver\n"]},
        {"extraObjects": ["apiVersion: v1\nkind: Pod\nimage: nvcr.io/a:1\n"]},
    ],
)
def test_every_shape_of_image_moves_and_nothing_else(given):
    expected = json.loads(json.dumps(given).replace("nvcr.io", "m.example/nvcr"))
    assert image_values.with_mirrors({}, given, MIRRORS) == expected


def test_data_and_broken_text_are_left_alone():
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"repository": "nvcr.io/a", "image": "b"}}
    given = {"extraObjects": [settings, "apiVersion: [\nkind: b", "image: busybox", 5, None]}
    assert image_values.with_mirrors({}, given, MIRRORS) == image_values.with_pull_secret({}, given, "s") == given


def test_each_component_gets_the_secret_in_its_own_form_after_the_users():
    given = {"driver": {"imagePullSecrets": ["own"]}, "global": {"imagePullSecrets": [{"name": "shared"}]}}
    values = image_values.with_pull_secret(DEFAULTS, given, "s")
    assert values == {
        "global": given["global"],
        "driver": {"imagePullSecrets": ["own", "s"], "manager": {"imagePullSecrets": ["s"]}},
        "dcgm": {"imagePullSecrets": ["s"]},
        "vgpuManager": {"imagePullSecrets": ["s"]},
        NFD: {"imagePullSecrets": [{"name": "shared"}, {"name": "s"}]},
    }
    assert image_values.with_pull_secret(DEFAULTS, values, "s") == values


def test_extra_objects_and_kata_artifacts_get_the_secret():
    pool = {"apiVersion": "nvidia.com/v1alpha1", "kind": "NVIDIADriver", "spec": {"image": "a.io/b:1"}}
    other = {"apiVersion": "example.com/v1", "kind": "Other", "spec": {"image": "a.io/b:1"}}
    classes = [{"artifacts": {"url": "a.io/b:1", "pullSecret": own}} for own in ("", "own")]
    given = {"extraObjects": [pod("a"), yaml.safe_dump(pod("a")), pool, other], "classes": classes}
    values = image_values.with_pull_secret({}, given, "s")
    as_mapping, as_text, pool_after, other_after = values["extraObjects"]
    assert as_mapping == yaml.safe_load(as_text) == pod("a", imagePullSecrets=[{"name": "s"}])
    assert (pool_after["spec"]["imagePullSecrets"], other_after) == (["s"], other)
    assert [found["artifacts"]["pullSecret"] for found in values["classes"]] == ["s", "own"]


def test_only_hosts_that_serve_images_and_have_a_username_get_a_login():
    registries = {
        "index.docker.io": {"username": "a", "password": 0},
        "charts.example": {"username": "b", "password": "c"},
        "open.example": {"plain_http": True},
        "blank.example": None,
    }
    assert pull_secret.logins(registries, {"docker.io", "open.example", "blank.example", "nvcr.io"}) == {
        "docker.io": {"username": "a", "password": "0", "auth": "YTow"}
    }


def packed(files):
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            entry = tarfile.TarInfo(f"top/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return package.getvalue()


def defaults_of(folder, files):
    (folder / "chart.tgz").write_bytes(packed(files))
    return chart.default_values(chart.Chart(folder / "chart.tgz", "top", "1", "1"))


def test_defaults_include_subcharts_under_their_alias(tmp_path):
    files = {
        "Chart.yaml": {"name": "top", "dependencies": [{"name": "long-name", "alias": "nfd"}]},
        "values.yaml": {"nfd": {"a": "parent"}},
        "charts/long-name-1.tgz": packed({"Chart.yaml": {"name": "long-name"}, "values.yaml": {"a": 1, "b": 2}}),
        "charts/folder/Chart.yaml": {"name": "plain"},
        "charts/folder/charts/inner/Chart.yaml": {"name": "inner"},
        "charts/folder/charts/inner/values.yaml": {"c": 3},
    }
    assert defaults_of(tmp_path, files) == {"nfd": {"a": "parent", "b": 2}, "plain": {"inner": {"c": 3}}}


@pytest.mark.parametrize("damage", [{"values.yaml": b"a: ["}, {"values.yaml": [1]}, {"charts/a.tgz": b"text"}])
def test_a_damaged_package_is_named(tmp_path, damage):
    with pytest.raises(ClusterError, match="default values of top 1"):
        defaults_of(tmp_path, {"Chart.yaml": {"name": "top"}} | damage)
