"""Signed rpm and pacman repositories of the stand-in packages. Each is built when a host first needs it."""

import hashlib
import io
import os
import tarfile
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from . import repositories
from .paths import RUN, WEB_ROOT
from .processes import run

MACHINE = os.uname().machine
# Hosts boot in threads.
PUBLISHING = threading.Lock()


def _lay_out(package, tree):
    """Returns the paths. /lib is a link on all these systems."""
    paths = []
    for path, text in package.files.items():
        paths.append("usr/" + path if path.startswith("lib/") else path)
        file = tree / paths[-1]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)
    return paths


def _sign(file, ending, *options):
    repositories.gpg(*options, "--detach-sign", "--output", f"{file}.{ending}", file)


def publish_rpms(path, contents, key_file="key.pub", in_streams=False):
    folder = WEB_ROOT / path
    with PUBLISHING, ThreadPoolExecutor(4) as pool:
        if folder.exists():
            return
        folder.mkdir(parents=True)
        contents = list(contents)
        list(pool.map(lambda package: build_rpm(package, folder), contents))
        signer = {
            "_gpg_path": repositories.GNUPG,
            "_gpg_name": repositories.FINGERPRINT.read_text(),
            "__gpg": "/usr/bin/gpg",
        }
        run("rpmsign", *_macros(signer), "--addsign", *folder.glob("*.rpm"))
        if in_streams:
            (folder / "modules.yaml").write_text(_streams(contents))
        run("createrepo_c", folder)
        _sign(folder / "repodata/repomd.xml", "asc", "--armor")
        (folder / key_file).write_text(repositories.public_key())


def _macros(values):
    return [f"--define={name} {value}" for name, value in values.items()]


def _streams(contents):
    """As in NVIDIA's repositories for RHEL 8 and 9, dnf hides the packages of a stream that is not enabled."""
    streams = {}
    for package in contents:
        version = package.version if ":" in package.version else f"0:{package.version}"
        streams.setdefault(version.split(":")[1].split(".")[0], []).append(f"{package.name}-{version}.{MACHINE}")
    about = {"name": "nvidia-driver", "version": 1, "context": "lab", "arch": MACHINE, "license": {"module": ["MIT"]}}
    about |= {"summary": "stand-in", "description": "stand-in"}
    return yaml.safe_dump_all(
        {
            "document": "modulemd",
            "version": 2,
            "data": about | {"stream": f"{branch}-open", "artifacts": {"rpms": rpms}},
        }
        for branch, rpms in streams.items()
    )


def build_rpm(package, folder):
    epoch, _, full = package.version.rpartition(":")
    version, release = full.split("-")
    tags = {"Name": package.name, "Epoch": epoch, "Version": version, "Release": release, "AutoReqProv": "no"}
    tags |= {"Summary": "stand-in", "License": "MIT", "Requires": ", ".join(package.depends)}
    tags |= {"Conflicts": ", ".join(package.conflicts), "Provides": ", ".join(package.provides)}
    with tempfile.TemporaryDirectory(dir=RUN) as scratch:
        tree = Path(scratch, "tree")
        tree.mkdir()
        sections = {"description": "stand-in", "post": package.after_install, "preun": package.before_removal}
        spec = "".join(f"{name}: {value}\n" for name, value in tags.items() if value)
        spec += "".join(f"%{name}\n{text}\n" for name, text in sections.items() if text)
        Path(scratch, "spec").write_text(spec + "%files\n" + "".join(f"/{path}\n" for path in _lay_out(package, tree)))
        macros = {"_topdir": scratch, "_tmppath": scratch, "_dbpath": scratch, "_rpmdir": folder}
        macros["_rpmfilename"] = f"{package.name}-{full}.rpm"
        run("rpmbuild", "-bb", "--nodeps", f"--buildroot={tree}", *_macros(macros), Path(scratch, "spec"))


def publish_for_pacman(path, contents):
    folder = WEB_ROOT / path
    with PUBLISHING:
        if folder.exists():
            return
        folder.mkdir(parents=True)
        with tarfile.open(folder / "extra.db", "w:gz") as database:
            for package in contents:
                archive = build_for_pacman(package, folder)
                _sign(archive, "sig")
                fields = {"FILENAME": [archive.name], "NAME": [package.name], "VERSION": [package.version]}
                fields |= {"CSIZE": [str(archive.stat().st_size)], "ARCH": [MACHINE]}
                fields |= {"SHA256SUM": [hashlib.sha256(archive.read_bytes()).hexdigest()]}
                fields |= {"DEPENDS": package.depends, "CONFLICTS": package.conflicts}
                text = "".join(f"%{name}%\n" + "\n".join(values) + "\n\n" for name, values in fields.items() if values)
                _add_text(database, f"{package.name}-{package.version}/desc", text)


def _add_text(archive, name, text):
    entry = tarfile.TarInfo(name)
    entry.size = len(text.encode())
    archive.addfile(entry, io.BytesIO(text.encode()))


def build_for_pacman(package, folder):
    path = folder / f"{package.name}-{package.version}-{MACHINE}.pkg.tar.gz"
    fields = [("pkgname", package.name), ("pkgver", package.version), ("arch", MACHINE)]
    fields += [("depend", name) for name in package.depends] + [("conflict", name) for name in package.conflicts]
    hooks = dict.fromkeys(("post_install", "post_upgrade"), package.after_install)
    hooks |= dict.fromkeys(("pre_upgrade", "pre_remove"), package.before_removal)
    if package.before_removal:
        # pacman runs the new package's script, which is told the old version.
        hooks["pre_upgrade"] = 'dkms remove -m nvidia -v "${2%-*}" --all || :'
    with tempfile.TemporaryDirectory(dir=RUN) as tree, tarfile.open(path, "w:gz") as archive:
        _add_text(archive, ".PKGINFO", "".join(f"{name} = {value}\n" for name, value in fields))
        if package.after_install:
            _add_text(archive, ".INSTALL", "".join(f"{name}() {{\n{text}\n}}\n" for name, text in hooks.items()))
        _lay_out(package, Path(tree))
        for top in Path(tree).iterdir():
            archive.add(top, top.name)
    return path
