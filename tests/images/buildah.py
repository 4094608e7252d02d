"""The real buildah, with a store that ends with the sandbox, and base images that pass for Enterprise Linux."""

import os
import tempfile
from pathlib import Path

from lab import repositories
from lab.families import rpm_repository
from lab.family_packages import Package
from lab.family_repositories import publish_rpms
from lab.paths import RUN
from lab.processes import run

from . import downloads

STORE = RUN / "buildah"
SYSTEM = "localhost/system"


def buildah(*words):
    store = ("--root", STORE / "root", "--runroot", STORE / "run", "--storage-driver=overlay")
    # Its other kinds of isolation need cgroups and a network of their own.
    return run("buildah", *store, *words, env=os.environ | {"BUILDAH_ISOLATION": "chroot", "TMPDIR": str(STORE)})


def import_system():
    STORE.mkdir()
    container = buildah("from", "scratch").strip()
    run("cp", "--archive", f"{downloads.ROOTFS}/.", buildah("mount", container).strip())
    buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", container)
    buildah("commit", "--rm", container, SYSTEM)


def build(name, context, *options):
    buildah("build", "--pull-never", f"--tag=localhost/{name}", *options, context)
    return f"localhost/{name}"


def build_text(name, containerfile, *options, files=None):
    """`files` are the context, by their paths."""
    with tempfile.TemporaryDirectory(dir=STORE) as context:
        for path, text in ((files or {}) | {"Containerfile": containerfile}).items():
            file = Path(context, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            file.chmod(0o755 if text.startswith("#!") else 0o644)
        return build(name, context, *options)


def base_image(name, release, offered, files=None, parent=SYSTEM):
    """`release` is its ID and VERSION_ID. Its dnf is offered only these packages, of which a bare name is empty."""
    system, version = release.split()
    packages = [Package(it, "1-1") if isinstance(it, str) else it for it in offered]
    publish_rpms(f"bases/{name}", [Package("bash", "5.1-1", provides=["/bin/sh"]), *packages])
    own = {
        "usr/lib/os-release": f'NAME="{name}"\nID="{system}"\nID_LIKE="rhel fedora"\nVERSION_ID="{version}"\n',
        # Debian's rpm keeps its database in the home folder.
        "etc/rpm/macros": "%_dbpath /var/lib/rpm\n",
        # Debian's plugins include this one, which would keep a copy of every package.
        "etc/dnf/plugins/local.conf": "[main]\nenabled = false\n",
        "etc/dnf/vars/releasever": f"{version.partition('.')[0]}\n",
        "etc/lab/key.asc": repositories.public_key(),
        "etc/yum.repos.d/baseos.repo": rpm_repository("baseos", f"bases/{name}"),
    }
    tree = {f"tree/{path}": text for path, text in (own | (files or {})).items()}
    return build_text(name, f"FROM {parent}\nCOPY tree/ /\n", files=tree)


def shell(image, script, *options):
    """As the image's own user."""
    container = buildah("from", "--pull-never", image).strip()
    try:
        return buildah("run", *options, container, "sh", "-ec", script).strip()
    finally:
        buildah("rm", container)
