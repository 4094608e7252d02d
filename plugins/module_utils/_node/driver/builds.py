"""Compiled modules that wait on a node for their installation. docs/formats.md describes the archives.

They are unsigned. DKMS takes them in place of running `make`, and signs and installs them as it does its own.
"""

import contextlib
import glob
import hashlib
import json
import os
import re
import shutil
import zipfile
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from .. import dkms, paths
from ..atomic import write
from ..shell import read, read_bytes, which
from ..system import compilers

FORMAT, MANIFEST = 1, "build.json"
LENT = paths.BUILDS + "/lent"
# Only our own installation has it, so an override that a power cut leaves behind does nothing.
VARIABLE = "GPUFLEET_LENDS_MODULES"
HEADER = "# Written by gpufleet.nvidia for the time of one installation.\n"
# DKMS reads it after the package's dkms.conf, and runs the last MAKE that matches. It may append to that command.
OVERRIDE = """{header}if [ -n "${variable}" ]; then
  lend=
  for i in "${{!BUILT_MODULE_NAME[@]}}"; do
    lend+="cp {folder}/${{DEST_MODULE_NAME[i]:-${{BUILT_MODULE_NAME[i]}}}}.ko"
    lend+=" ./${{BUILT_MODULE_LOCATION[i]}}/${{BUILT_MODULE_NAME[i]}}.ko && "
  done
  i=${{#MAKE[@]}}
  MAKE[i]="${{lend}}true" MAKE_MATCH[i]=. CLEAN=true
fi
"""


class Build(NamedTuple):
    version: str
    # The packages that hold the source, as name=version.
    sources: List[str]
    kernel: str
    # Of all that goes into it.
    key: str

    @property
    def archive(self) -> str:
        return f"{paths.BUILDS}/{self.key}.zip"

    def manifest(self) -> Optional[Dict[str, Any]]:
        """None unless the archive is whole."""
        with contextlib.suppress(Exception), zipfile.ZipFile(self.archive) as archive:
            found = dict(json.loads(archive.read(MANIFEST).decode()))
            sums = {name: checksum(archive.read(name)) for name in found["modules"]}
            if (found["format"], found["key"], found["modules"]) == (FORMAT, self.key, sums):
                return found
        return None

    def keep(self, dkms_name: str, modules: Dict[str, bytes]) -> None:
        sums = {name: checksum(data) for name, data in modules.items()}
        manifest = dict(self._asdict(), format=FORMAT, dkms_name=dkms_name, modules=sums)
        with zipfile.ZipFile(self.archive + ".part", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in {MANIFEST: json.dumps(manifest).encode(), **modules}.items():
                archive.writestr(name, data)
        # The controller fetches it as the user that it logs in as.
        os.chmod(self.archive + ".part", 0o644)
        os.replace(self.archive + ".part", self.archive)


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of(driver: Dict[str, Any], kernel: str) -> Build:
    """Two nodes get the same key only if their compilers would be given the same."""
    named = compilers.facts([kernel]).get(kernel, {}).get("program", "gcc")
    inputs = [which(program) or program for program in (named, "gcc", "cc", "ld")]
    inputs += [f"/lib/modules/{kernel}/build/{name}" for name in (".config", "Module.symvers")]
    site = glob.glob("/etc/dkms/nvidia*.conf") + glob.glob("/etc/dkms/nvidia*/patches/*")
    inputs += sorted(set(site) - set(overrides()))
    # peermem is linked against OFED.
    for folder in (f"*/{glob.escape(kernel)}", glob.escape(kernel), "default"):
        inputs += sorted(glob.glob(f"/usr/src/ofa_kernel/{folder}/Module.symvers"))
    framework = "\n".join(read(path) or "" for path in dkms.settings_files())
    inputs += re.findall(r"""(?m)^build_environment=["']?([^"'\s]+)""", framework)
    contents = [(path, checksum(read_bytes(path) or b"")) for path in inputs]
    key = checksum(json.dumps([driver["sources"], kernel, os.uname().machine, contents]).encode())
    return Build(driver["version"], driver["sources"], kernel, key)


def overrides() -> List[str]:
    return [path for path in glob.glob("/etc/dkms/nvidia*.conf") if (read(path) or "").startswith(HEADER)]


@contextlib.contextmanager
def lent(builds: List[Build]) -> Iterator[None]:
    """Within it, DKMS compiles none of those that are here."""
    take_back()
    try:
        for build in builds:
            _lend(build)
        os.environ[VARIABLE] = "1"
        yield
    finally:
        os.environ.pop(VARIABLE, None)
        take_back()


def _lend(build: Build) -> None:
    manifest, folder = build.manifest(), f"{LENT}/{build.key}"
    path = manifest and f"/etc/dkms/{manifest['dkms_name']}-{build.version}-{build.kernel}.conf"
    # One of the site's own for just this build stays.
    if path and not os.path.exists(path):
        with zipfile.ZipFile(build.archive) as archive:
            archive.extractall(folder)
        write(path, OVERRIDE.format(header=HEADER, variable=VARIABLE, folder=folder).encode())


def take_back() -> None:
    for path in overrides():
        os.remove(path)
    shutil.rmtree(LENT, ignore_errors=True)
