import bz2
import gc
import gzip
import json
import lzma
import os

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms import nfd
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import json_reader
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import reader as saved_file
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import text as saved_text
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab.paths import PROJECT
from support.saved_nodes import SYSTEMS, as_yaml, node

SECRET = "hunter2hunter2"
TAINT = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
NODES = [node("gpu-1", taints=[TAINT], allocatable=8), node("gpu-2", "okd4.13")]
LIST = {"apiVersion": "v1", "items": NODES, "kind": "List"}
KINDLESS = [{key: value for key, value in one.items() if key not in ("apiVersion", "kind")} for one in NODES]
YAML = as_yaml(NODES)
JSON = json.dumps(LIST, indent=4)
SMALL = "kind: Node\nmetadata:\n  name: gpu-1\n"


@pytest.fixture(params=["libyaml", "pure Python"])
def read(request, tmp_path, monkeypatch):
    if request.param == "pure Python":
        monkeypatch.setattr(yaml, "__with_libyaml__", False)
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)

    def read_content(content):
        path = tmp_path / "nodes"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return saved_file.read(path)

    return read_content


def refusal(read, content):
    with pytest.raises(Blocked) as caught:
        read(content)
    (finding,) = caught.value.findings
    assert finding.code == "nodes_file_unreadable"
    assert finding.fix
    assert SECRET not in str(caught.value)
    assert gc.isenabled()
    return finding.message


def kept(full):
    metadata, status = full["metadata"], full["status"]
    annotations = {key: value for key, value in metadata["annotations"].items() if key.startswith(("nfd.", "machine"))}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": metadata["name"], "labels": metadata["labels"], "annotations": annotations},
        "spec": {"taints": []} | full["spec"],
        "status": {key: status[key] for key in ("nodeInfo", "capacity", "allocatable", "addresses")}
        | {"conditions": [{"type": one["type"], "status": one["status"]} for one in status["conditions"]]},
    }


FORMS = {
    "kubectl's YAML": YAML,
    "kubectl's JSON": JSON,
    "the API's NodeList": json.dumps({"kind": "NodeList", "apiVersion": "v1", "items": KINDLESS}),
    "a NodeList whose kind comes last": yaml.safe_dump({"kind": "NodeList", "apiVersion": "v1", "items": KINDLESS}),
    "the API's pages": "".join(
        json.dumps({"kind": "NodeList", "metadata": {"continue": token}, "items": [one]})
        for one, token in zip(KINDLESS, ("more", ""), strict=True)
    ),
    "documents": "---\n# nothing\n---\n" + yaml.safe_dump_all(NODES) + "---\n",
    "concatenated JSON": "".join(json.dumps(one, indent=2) for one in NODES),
    "JSON lines": "".join(json.dumps(one) + "\n" for one in NODES),
    "JSON documents": "\n---\n".join(map(json.dumps, NODES)),
    "JSON with a last comma": JSON.replace('"List"', '"List",'),
    "a bare array": json.dumps(NODES),
    "a bare array of the API's items": json.dumps(KINDLESS),
    "a bare YAML list": yaml.safe_dump(NODES),
    "flow style": yaml.safe_dump(LIST, default_flow_style=True),
    "nested Lists": as_yaml([LIST | {"items": [LIST | {"items": NODES[:1]}]}, NODES[1]]),
    "the same Nodes twice": YAML + "---\n" + JSON,
    "other kinds": as_yaml([{"kind": "Pod", "metadata": [], "spec": {"taints": "none"}, "status": "odd"}, *NODES]),
    "another group's Node": as_yaml(
        [*NODES, {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "gpu-1"}}]
    ),
    "two files with byte-order marks": "---\n".join("\ufeff" + as_yaml([one]) for one in NODES),
    "a DOS end of file": YAML + "\x1a",
    "a comment among the images": YAML.replace(
        "      sizeBytes: 4500000000\n", "      sizeBytes: 1\n# note\n      more: 2\n"
    ),
    "indented with no-break spaces": YAML.replace("\n    labels:", "\n\xa0 \xa0\xa0labels:"),
    "a Machine": as_yaml([*NODES, NODES[0] | {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine"}]),
    "swap in nodeInfo": YAML.replace("    nodeInfo:\n", "    nodeInfo:\n      swap:\n        capacity: 1024\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_nodes(read, form):
    assert read(FORMS[form]) == [kept(one) for one in NODES]


def test_the_made_up_file_is_what_a_yaml_loader_reads():
    nodes = [node(system, system, labels={"a": "22.10", "b": "no", "c": "1e3"}) for system in SYSTEMS]
    assert yaml.safe_load(as_yaml(nodes))["items"] == nodes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        SMALL + "  annotations:\n    nvidia.com/note: Zoë’s €\n",  # noqa: RUF001
        '{"kind": "Node",\n "metadata": {"name": "gpu-1", "annotations": {"nvidia.com/note": "Zoë’s €"}}}',  # noqa: RUF001
    ],
)
def test_every_encoding_gives_the_same_text(read, monkeypatch, text, encoding):
    # So that characters and line ends straddle the chunks.
    monkeypatch.setattr(saved_text, "CHUNK_CHARACTERS", 7)
    monkeypatch.setattr(json_reader, "CHUNK_CHARACTERS", 1)
    (found,) = read(text.replace("\n", "\r\n").encode(encoding))
    assert found["metadata"]["annotations"] == {"nvidia.com/note": "Zo\xeb\u2019s \u20ac"}


@pytest.mark.parametrize(
    "text",
    [
        SMALL + "  labels: {a: 22.10, b: true, c: 010, d: null, e: '', f: 'null', 7: 1e3, g: ~, h: }",
        '{"kind": "Node", "metadata": {"name": "n", "labels": '
        '{"a": 22.10, "b": true, "c": "010", "d": null, "e": "", "f": "null", "7": 1e3}}}',
    ],
)
def test_scalars_stay_as_written_and_nulls_are_absent(read, text):
    (found,) = read(text)
    assert found["metadata"]["labels"] == {"a": "22.10", "b": "true", "c": "010", "e": "", "f": "null", "7": "1e3"}


def test_a_bare_node_has_every_section(read):
    (found,) = read(SMALL + "  labels:\nspec:\nstatus: null\n")
    assert found["metadata"] == {"name": "gpu-1", "labels": {}, "annotations": {}}
    assert found["spec"] == {"taints": [], "podCIDRs": []}
    assert found["status"] == {"nodeInfo": {}, "capacity": {}, "allocatable": {}, "addresses": [], "conditions": []}


def test_half_a_surrogate_pair_cannot_break_the_report(read):
    (found,) = read(r'{"kind": "Node", "metadata": {"name": "n", "labels": {"a\ud800": "\ud800"}}}')
    assert found["metadata"]["labels"] == {"a?": "?"}


def test_anchors_aliases_and_merge_keys(read):
    first, second = read("""
        x-shared:
          - deep: &ubuntu {os: ubuntu, version: &version 22.10}
          - &big {os: other, size: big}
        kind: List
        items:
          - &first
            kind: Node
            metadata: {name: gpu-1, labels: *ubuntu}
            status: {nodeInfo: {kernelVersion: *version}}
          - <<: *first
            metadata:
              name: gpu-2
              labels: {version: 24.04, <<: [*ubuntu, *big]}
    """)
    assert first["metadata"]["labels"] == {"os": "ubuntu", "version": "22.10"}
    assert second["metadata"]["labels"] == {"os": "ubuntu", "version": "24.04", "size": "big"}
    assert second["status"]["nodeInfo"] == {"kernelVersion": "22.10"}


def test_brackets_in_json_strings_are_not_nesting(read):
    note = '\\"' + "[{" * 200 + "\\"
    (found,) = read(json.dumps({"kind": "Node", "metadata": {"labels": {"a": note, "b": note}, "name": "n"}}))
    assert found["metadata"]["labels"] == {"a": note, "b": note}


def with_aliases(levels, width):
    chain = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level},' * width}]\n" for level in range(levels))
    return f"a0: &a0 []\n{chain}kind: List\nitems: *a{levels}\n"


LAST_LINE = YAML.count("\n") + 1
FAULTS = {
    "empty": ("", "is empty"),
    "only a comment": ("\ufeff# later\n---\n", "is empty"),
    "an empty List": (as_yaml([]), "a list with no Nodes"),
    "a table": (
        "NAME    STATUS   ROLES    AGE   VERSION\ngpu-1   Ready    <none>   3d    v1.33.4\n",
        "kubectl's table",
    ),
    "a table with no header": ("gpu-1   Ready    <none>   3d    v1.33.4\n", "kubectl's table"),
    "describe": ("Name:      gpu-1\nRoles:     <none>\nLabels:    a=b\n           c=d\n", "`kubectl describe`"),
    "names": ("node/gpu-1\nnode/gpu-2\n", "only the Nodes' names"),
    "refused": ("The connection to the server localhost:8080 was refused - did you specify", "from kubectl (line 1)"),
    "forbidden": (as_yaml([]) + f'Error from server (Forbidden): User "{SECRET}" cannot', "from kubectl (line 6)"),
    "unauthorized": ("error: You must be logged in to the server (Unauthorized)\n", "from kubectl (line 1)"),
    "a prompt": ("me@laptop:~$ kubectl get nodes -o yaml\n" + YAML, "shell's prompt"),
    "colours": ("a: b\n\x1b[33mkind\x1b[0m: List\n", "colour codes on line 2"),
    "a Status": ('{"kind": "Status", "apiVersion": "v1", "code": 403}', "API server's error reply"),
    "a kubeconfig": (f"apiVersion: v1\nkind: Config\nusers:\n- user:\n    token: {SECRET}\n", "is a kubeconfig"),
    "a vault": ("$ANSIBLE_VAULT;1.1;AES256\n6162\n", "Ansible Vault"),
    "a login page": ("<!DOCTYPE html>\n<html></html>", "HTML"),
    "an inventory": ("gpu_nodes:\n  hosts:\n    gpu-1:\n", "no `kind`"),
    "a password": (SECRET, "plain text"),
    "only Pods": (as_yaml([{"kind": "Pod"}, {"kind": "Event"}, {"kind": "Pod"}]), "no Node, only Pod, Event."),
    "only a ClusterVersion": ("kind: ClusterVersion\nmetadata: {name: version}", "no Node, only ClusterVersion."),
    "YAML cut between Nodes": (YAML[: YAML.rindex("- apiVersion")], "is cut short"),
    "YAML cut in a string": (SMALL + f'  uid: "{SECRET}', "line 4 is never finished"),
    "JSON cut short": (JSON[:1000], f"stops unfinished on line {JSON[:1000].count(chr(10)) + 1}"),
    "one page": (json.dumps({"kind": "NodeList", "metadata": {"continue": SECRET}, "items": KINDLESS}), "one page"),
    "UTF-16 cut short": (YAML.encode("utf-16")[:-1], "UTF-16 text that is damaged or cut short"),
    "UTF-16 after UTF-8": (SMALL.encode() + SMALL.encode("utf-16"), "line 4 has a control character"),
    "gzip": (gzip.compress(YAML.encode(), mtime=0), "is binary or compressed"),
    "bzip2": (bz2.compress(YAML.encode()), "is binary or compressed"),
    "xz": (lzma.compress(YAML.encode()), "is binary or compressed"),
    "binary": (b"\x7fELF\x02\x01\x01" + bytes(range(256)), "is binary"),
    "bad YAML": (YAML + f"a: {SECRET}: b\nc: d\n", f"not valid YAML on line {LAST_LINE}"),
    "a code fence": (f"```yaml\n{YAML}```\n", "Markdown code fence in it (line 1)"),
    "a comment in JSON": ("// saved on Monday\n" + JSON, "neither JSON nor YAML allows (line 1)"),
    "a no-break space": (SMALL.replace("kind: ", "kind:\xa0"), "line 1 has a no-break space"),
    "a mistyped Node": (as_yaml([NODES[0], NODES[1] | {"kind": "Nodes"}]), "looks like a Node, but its kind is Nodes"),
    "a mistyped List": (YAML.replace("kind: List", "kind: list"), "looks like a List, but its kind is list"),
    "a tab": (SMALL + "\tlabels: {}\n", "line 4 is indented with a tab"),
    "bad JSON": (f'{{\n"kind": "Node"\n"a": "{SECRET}"\n}}', "not valid JSON on line 3"),
    "joined without ---": (YAML + YAML, f"repeats a key on line {LAST_LINE + 1}"),
    "a repeated JSON key": ('{"kind": "Node", "kind": "Pod"}', "key kind two values"),
    "a template": (
        "kind: Node\nmetadata:\n  labels:\n    a: {{ b }}\n",
        "not text, as in an unfilled template, on line 4",
    ),
    "an unknown alias": (SMALL + f"  labels: *{SECRET}\n", "alias on line 4"),
    "an alias of itself": ("&a [*a]", "alias on line 1"),
    "a merge of text": (SMALL + "  <<: text\n", "not a mapping, on line 4"),
    "no name": (SMALL + "---\nkind: Node\n", "a Node (line 5) whose metadata.name is missing"),
    "no name in JSON": ('[{"kind": "Pod"}, {"kind": "Node"}]', "a Node (object 2) whose metadata.name is missing"),
    "an item with no kind": (as_yaml([NODES[0], {"metadata": {"name": "gpu-2"}}]), "no `kind`"),
    "labels as a list": (
        SMALL + "  labels: [a=b]\n",
        "gpu-1 (line 1) whose metadata.labels holds a list where a mapping",
    ),
    "a nested label": (SMALL + f"  labels: {{a: [{SECRET}]}}\n", "metadata.labels.a is a list, not text"),
    "a taint as text": (SMALL + "spec: {taints: ['a=b:NoSchedule']}\n", "spec.taints holds text where a mapping"),
    "a taint with no effect": (SMALL + "spec: {taints: [{key: a}]}\n", "spec.taints.effect is missing"),
    "two different Nodes of one name": (f"{SMALL}---\n{SMALL}  labels: {{a: b}}\n", "gpu-1 (line 5) a second time"),
    "deep JSON": ("[" * 200_000, "limit of 100 levels"),
    "deep YAML": ("- " * 200_000, "limit of 100 levels, on line 1"),
    "deep YAML in an unwanted part": (SMALL + "x: " + "{a: " * 200_000, "limit of 100 levels, on line 4"),
    "deep anchors": (SMALL + "x: " + "&a [" * 200_000, "limit of 100 levels"),
    "deep aliases": (with_aliases(2000, 1), "limit of 100 levels"),
    "wide aliases": (with_aliases(30, 10), "limit of 5,000,000 values"),
    "too many values": ("[" + "0," * 10_000_001 + "0]", "limit of 10,000,000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(read, tmp_path, fault):
    content, cause = FAULTS[fault]
    message = refusal(read, content)
    assert str(tmp_path / "nodes") in message
    assert cause in message


@pytest.mark.parametrize("start", ["", "---\n"], ids=["JSON", "YAML"])
def test_the_nesting_limit_is_exact(read, start):
    def nested(levels):
        return start + '{"kind": "Node", "metadata": {"name": "n"}, "x": ' + "[" * levels + "]" * levels + "}"

    assert len(read(nested(99))) == 1
    assert "limit of 100 levels" in refusal(read, nested(100))


def test_what_is_not_a_plain_file_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    causes = {"missing": "does not exist", ".": "is a folder", "pipe": "is a pipe", "loop": "cannot be read"}
    for name, cause in (causes | {"huge": "limit of 256 MiB", "a\0b": "not a possible file name"}).items():
        assert cause in refusal(saved_file.read, tmp_path / name)


def test_utf_16_may_take_twice_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(saved_text, "MAX_MEBIBYTES", 1)
    text = SMALL + "#" * 1_000_000
    assert len(read(text.encode("utf-16"))) == 1
    assert "limit of 1 MiB" in refusal(read, text * 2)
    assert "limit of 1 MiB" in refusal(read, (text * 2).encode("utf-16"))


@pytest.mark.parametrize("whole", [YAML[: YAML.index("\nkind: List") + 11], JSON], ids=["YAML", "JSON"])
def test_a_list_cut_anywhere_is_never_read_as_a_smaller_fleet(tmp_path, whole):
    for length in [*range(0, len(whole), 97), *range(len(whole) - 20, len(whole))]:
        (tmp_path / "nodes").write_text(whole[:length])
        refusal(saved_file.read, tmp_path / "nodes")


TINY = {
    "kind": "List",
    "items": [{"kind": "Node", "metadata": {"name": "n", "labels": {"a": "b"}}, "spec": {"taints": [TAINT]}}],
}
PIECES = [
    b"",
    b"\xff",
    *(text.encode() for text in [*"[]{}:,\"'\n\t-?#|", "&a ", "*a", "<<: ", "!!x ", "null", '"\\U99999999"']),
]


@settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    text=st.sampled_from([json.dumps(TINY).encode(), yaml.safe_dump(TINY).encode()]),
    edits=st.lists(st.tuples(st.integers(0, 180), st.integers(0, 8), st.sampled_from(PIECES)), max_size=3),
)
def test_a_damaged_file_gives_well_typed_nodes_or_a_blocker(read, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        nodes = read(text)
    except Blocked as blocked:
        assert [finding.code for finding in blocked.findings] == ["nodes_file_unreadable"]
        return
    for found in nodes:
        texts = [found["metadata"]["name"], *found["metadata"]["labels"].values()]
        assert all(isinstance(text, str) for text in texts + [taint["key"] for taint in found["spec"]["taints"]])


def test_the_example_fleet_has_the_labels_that_nfd_would_give_it():
    nodes = saved_file.read(PROJECT / "inventories/saved-nodes/founding-failures.yml")
    assert [one["metadata"]["name"] for one in nodes] == ["talos-1", "tanzu-1", "okd-1", "arch-1", "amzn-1"]
    for one in nodes:
        features = {name: value for name, value in one["metadata"]["labels"].items() if name.startswith(nfd.PREFIX)}
        assert features == nfd.from_status(one["status"]["nodeInfo"]) | {nfd.PREFIX + "pci-10de.present": "true"}


def test_the_okd_example_keeps_the_clusters_objects():
    okd, version, stream = saved_file.read(PROJECT / "inventories/saved-nodes/okd.yml")
    assert okd in saved_file.read(PROJECT / "inventories/saved-nodes/founding-failures.yml")
    assert (version["apiVersion"], version["kind"]) == ("config.openshift.io/v1", "ClusterVersion")
    assert version["status"]["history"] == [{"state": "Completed", "version": "4.13.0-0.okd-2023-09-30-084937"}]
    assert stream["metadata"] == {"name": "driver-toolkit", "namespace": "openshift"}
    assert [tag["name"] for tag in stream["spec"]["tags"]] == ["latest", "413.92.202307260246-0"]
    assert all(tag["from"]["name"].startswith("quay.io/") for tag in stream["spec"]["tags"])
