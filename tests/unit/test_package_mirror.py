"""From a bundle's folder, over a real TLS server, to a node's download."""

import hashlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import access, mirrored, prepare, rpm_state
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.dnf_manager import Dnf, parse_list
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.manager import Unresolvable
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.web import Site
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.access import Login
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.mirror.package_export import Contents
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.mirror import package_publishing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.mirror.package_store import PackageStore
from support.tls_web import LOGIN, TlsWeb

SYSTEM = "debian-12-x86_64"
AUTHORIZATION = Login("", **LOGIN).basic


def content(name):
    return f"the file {name}".encode()


def sha256(name):
    return hashlib.sha256(content(name)).hexdigest()


def wanted(*versions):
    contents = Contents("apt")
    for version in versions:
        file = contents.file_of(f"g++={version}")
        contents.packages[file] = ("g++", version)
        contents.descriptions[file] = (
            f"Package: g++\nVersion: {version}\nDescription-en: A\n b\nPhased-Update-Percentage: 10\n"
            f"Filename: pool/x.deb\nSize: 1\nSHA256: {sha256(file)}"
        )
    return {SYSTEM: contents}


def export(package_store, *versions):
    """Returns the files that it had to take, and whether anything else changed."""
    lacking = package_store.lacking(wanted(*versions))[SYSTEM]
    for name in lacking:
        package_store.take(SYSTEM, name, sha256(name), lambda path, name=name: path.write_bytes(content(name)))
    return lacking, package_store.finish(wanted(*versions), is_trial=False)


def publish(package_store, destination, is_trial=False):
    return package_publishing.publish(package_store, destination, 2, is_trial, lambda _line: None)


@pytest.fixture
def package_store(tmp_path):
    filled = PackageStore(tmp_path / "bundle")
    assert export(filled, "4:1~a") == ({"g++_4_1~a.deb"}, True)
    return filled


@pytest.fixture
def web(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "www").mkdir()
    server = TlsWeb(tmp_path / "web", tmp_path / "www", port, LOGIN)
    server.url = f"https://127.0.0.1:{port}/gpu"
    server.destination = package_publishing.Server(Site(server.url, AUTHORIZATION, server.ca.read_text()))
    yield server
    server.stop()


def mirror_of(web, repository, **changes):
    given = {"mirror_authorization": AUTHORIZATION, "mirror_certificates": web.ca.read_text()}
    with access.applied(given | changes):
        return mirrored.Mirror({"url": f"{web.url}/{SYSTEM}", **repository})


def test_a_second_export_changes_nothing_and_a_later_one_takes_only_what_is_new(package_store):
    listing = (package_store.folder / SYSTEM / "Packages").read_text()
    assert listing.startswith("Package: g++\nVersion: 4:1~a\nDescription: A\n b\nFilename: ./g++_4_1~a.deb\nSize: 22\n")
    assert export(package_store, "4:1~a") == (set(), False)
    assert [package_store.finish(wanted(*versions), is_trial=True) for versions in (["4:1~a"], ["2"])] == [False, True]
    assert export(package_store, "4:1~a", "2") == ({"g++_2.deb"}, True)
    assert export(package_store, "2") == (set(), True)
    assert [path.name for path in package_store.folder.rglob("*.deb")] == ["g++_2.deb"]


@pytest.mark.parametrize(("file", "taken"), [("g++_4_1~a.deb", 1), ("Packages", 0), (".g++_2.deb.partial", 0)])
def test_an_export_repairs_its_folder(package_store, file, taken):
    (package_store.folder / SYSTEM / file).write_text("damaged")
    lacking, is_changed = export(package_store, "4:1~a")
    assert (len(lacking), bool(lacking) or is_changed) == (taken, True)
    assert not [path for path in package_store.folder.rglob("*") if path.is_file() and path.read_text() == "damaged"]


def test_a_file_without_a_signed_checksum_is_not_trusted_beside_a_damaged_index(package_store):
    unsigned = wanted("4:1~a")
    unsigned[SYSTEM].descriptions.clear()
    assert package_store.lacking(unsigned) == {SYSTEM: set()}
    package_store.index.write_text("{")
    assert package_store.lacking(unsigned) == {SYSTEM: {"g++_4_1~a.deb"}}
    assert package_store.lacking(wanted("4:1~a")) == {SYSTEM: set()}


def test_the_systems_that_an_export_drops_are_named(package_store):
    assert [package_store.leaving(it) for it in (wanted("2"), {}, {"other": Contents("apt")})] == [[], [], [SYSTEM]]


def test_a_file_that_arrives_altered_gets_no_name(package_store):
    with pytest.raises(Blocked, match=r"g\+\+_2.deb was altered"):
        package_store.take(SYSTEM, "g++_2.deb", sha256("g++_2.deb"), lambda path: path.write_text("other"))
    assert not list(package_store.folder.rglob("*_2.deb*"))


def test_dnf_s_repository_needs_its_tool_before_any_download(package_store, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Blocked, match="needs createrepo_c"):
        package_store.lacking({"rocky-9.6-x86_64": Contents("dnf")})


def test_a_served_folder_is_readable_under_a_strict_umask(package_store, tmp_path):
    destination, umask = package_publishing.Folder(tmp_path / "served/gpu"), os.umask(0o077)
    try:
        assert (publish(package_store, destination, is_trial=True), (tmp_path / "served").exists()) == (5, False)
        assert [publish(package_store, destination), publish(package_store, destination)] == [5, 0]
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "served").rglob("*")} == {0o644, 0o755}


def test_an_upload_moves_only_what_is_lacking_and_an_earlier_lock_keeps_its_index(package_store, web, tmp_path):
    assert [publish(package_store, web.destination), publish(package_store, web.destination)] == [5, 0]
    assert len(web.take("PUT")) == 5
    earlier = package_store.repositories()[SYSTEM]
    export(package_store, "4:1~b")
    publish(package_store, web.destination)
    assert (web.folder / "gpu" / SYSTEM / "Packages").read_text().count("4:1~b") == 1
    index, mirror = earlier["indexes"][0], mirror_of(web, earlier)
    mirror.download(index | {"path": mirrored.BY_HASH + index["sha256"]}, str(tmp_path / "index"))
    mirror.require([("g++", "4:1~a")])
    assert "4:1~a" in (tmp_path / "index").read_text()


@pytest.mark.parametrize(
    ("damage", "while_planning", "while_downloading"),
    [
        (Path.unlink, "is missing", "is missing"),
        (lambda path: path.write_text("the"), "has 3 bytes, and not 22", "is cut short, to 3 of 22 bytes"),
        (lambda path: path.write_text("x" * 22), None, "is altered"),
    ],
)
def test_a_node_refuses_a_damaged_file_by_name(package_store, web, tmp_path, damage, while_planning, while_downloading):
    publish(package_store, web.destination)
    damage(web.folder / "gpu" / SYSTEM / "g++_4_1~a.deb")
    mirror, package = mirror_of(web, package_store.repositories()[SYSTEM]), ("g++", "4:1~a")
    with pytest.raises(Unresolvable, match=f"_4_1~a.deb {while_planning or while_downloading}"):
        mirror.require([package])
        mirror.download(mirror.files[package], str(tmp_path / "file"))
    with pytest.raises(Unresolvable, match=while_downloading) as raised:
        mirror.download(mirror.files[package], str(tmp_path / "file"))
    assert raised.value.answer["problem"] == "mirror_damaged"


@pytest.mark.parametrize(("lacking", "said"), [("authorization", "401"), ("certificates", "CERTIFICATE_VERIFY_FAILED")])
def test_a_wrong_login_or_ca_is_named(package_store, web, lacking, said):
    mirror = mirror_of(web, package_store.repositories()[SYSTEM], **{f"mirror_{lacking}": None})
    with pytest.raises(Unresolvable, match=said) as raised:
        mirror.require([("g++", "4:1~a")])
    assert raised.value.answer["problem"] == "mirror_unusable"
    with pytest.raises(Blocked, match=f"{said}.*gpu_mirror_repository_dir"):
        publish(package_store, package_publishing.Server(mirror.site))


def test_private_cas_reach_key_downloads_and_programs_and_leave_nothing(web):
    url, before = f"https://127.0.0.1:{web.port}/", dict(os.environ)
    with pytest.raises(Unresolvable, match="CERTIFICATE_VERIFY_FAILED"):
        rpm_state.download(url, {})
    with access.applied({"certificates": [web.ca.read_text()], "environment": {"no_proxy": "127.0.0.1,marker"}}):
        with pytest.raises(Unresolvable, match="401"):
            rpm_state.download(url, {})
        bundle = Path(access.dnf_options()[0].removeprefix("--setopt=sslcacert="))
        assert bundle.read_text().endswith(web.ca.read_text())
        assert "marker" in subprocess.check_output(["env"], text=True)
    assert (dict(os.environ), bundle.exists(), access.dnf_options(), access.with_trust()) == (before, False, [], [])


def test_a_mirror_that_is_older_than_the_node_downgrades_no_dependency():
    installed = {"glibc": {"version": "2.34-200"}, "kernel-devel": {"version": "5.14.0-9"}}
    answer = {"members": {}, "headers": ["kernel-devel=5.14.0-1"]}
    answer["installs"] = {"glibc": "2.34-168", "glibc-devel": "2.34-168", "kernel-devel": "5.14.0-1"}
    with pytest.raises(Unresolvable, match=r"downgrade glibc\.$"):
        prepare._refuse_downgrades(Dnf(), installed, answer)


def test_an_epoch_of_zero_is_spelled_one_way():
    listed = parse_list("Available Packages\nperl-Errno.noarch  0:1.30-481.el9  appstream\n", ["noarch"])
    assert listed == [["perl-Errno", "1.30-481.el9", "appstream"]]
