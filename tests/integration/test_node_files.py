"""_node_files in check mode, for real and again, over files that are wrong in each way."""

import json

from lab.hosts import Host
from lab.paths import RUN
from support.ansible_runs import playbook

HOST = Host("files", user="ops")
WORK = {
    "folders": ["/srv/a/b", "/srv/closed"],
    "files": [{"path": f"/srv/{name}", "content": "é $HOME\n"} for name in ("a/b/new", "old", "private", "linked")],
    "links": [{"path": "/srv/link", "target": "/srv/old"}],
    "remove": ["/srv/gone", "/srv/never"],
}
LISTING = "cd /srv; find * -printf '%p %y %m %u %l\\n' | sort"


def put(*options, **work):
    task = {"gpufleet.nvidia._node_files": work, "become": True}
    (RUN / "files.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    return playbook(RUN / "files.yml", [HOST.name], *options)


def test_check_mode_then_a_change_then_none(lab_hosts):
    lab_hosts(HOST)
    HOST.write("/srv/private", "é $HOME\n", 0o600)
    HOST.ssh("cd /srv; mkdir -m 700 closed; echo was | tee old gone link >theirs; ln -s theirs linked; chown ops old")
    before = HOST.ssh(LISTING)
    checked = put("--check", "--diff", **WORK).passed()
    assert "-was\n+é $HOME\n" in checked.output
    assert (checked.changed, HOST.ssh(LISTING), HOST.read("/srv/old")) == ({"files": 1}, before, "was\n")

    assert put(**WORK).passed().changed == {"files": 1}
    assert [line.strip() for line in HOST.ssh(LISTING).splitlines()] == [
        "a d 755 root",
        "a/b d 755 root",
        "a/b/new f 644 root",
        "closed d 755 root",
        "link l 777 root /srv/old",
        *(f"{name} f 644 root" for name in ("linked", "old", "private", "theirs")),
    ]
    assert {HOST.read(file["path"]) for file in WORK["files"]} == {"é $HOME\n"}
    assert HOST.read("/srv/theirs") == "was\n"
    assert "$HOME" not in HOST.ssh("journalctl")
    assert put(**WORK).passed().changed == {"files": 0}
    put(files=[{"path": "/srv/a", "content": ""}]).failed("Cannot write /srv/a: it is a folder")
