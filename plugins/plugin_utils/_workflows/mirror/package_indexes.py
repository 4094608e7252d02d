"""Make apt's and dnf's indexes for a folder of packages."""

from __future__ import annotations

import email.utils
import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..._model.findings import Blocked, Finding
from ..._model.package_index import PackageFile

CREATEREPO = "createrepo_c"
# They describe the place that a package came from. A phased update would be held back on some nodes.
DROPPED = re.compile(r"(?m)^(Filename|Size|SHA256|Description-md5|Phased-Update-Percentage):.*\n")


def require_tools(manager: str, system: str) -> None:
    if manager == "dnf" and not shutil.which(CREATEREPO):
        message = f"The repository for {system} needs {CREATEREPO}, which the controller lacks."
        raise Blocked(Finding("createrepo_missing", message, "Install the package createrepo-c or createrepo_c."))


def for_apt(files: list[PackageFile], descriptions: dict[str, str]) -> dict[str, bytes]:
    """A flat repository."""
    stanzas = []
    for file in files:
        text = re.sub(r"(?m)^Description-\w+:", "Description:", DROPPED.sub("", descriptions[file["path"]] + "\n"))
        stanzas.append(f"{text}Filename: ./{file['path']}\nSize: {file['size']}\nSHA256: {file['sha256']}\n")
    listing = "\n".join(stanzas).encode()
    release = ["Origin: gpufleet", f"Date: {email.utils.formatdate(usegmt=True)}", "Acquire-By-Hash: yes", "SHA256:"]
    release.append(f" {hashlib.sha256(listing).hexdigest()} {len(listing)} Packages\n")
    return {"Packages": listing, "Release": "\n".join(release).encode()}


def for_dnf(folder: Path) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        # Newer releases would use zstd, which older systems cannot read.
        options = ["--quiet", "--no-database", "--general-compress-type=gz", f"--outputdir={scratch}"]
        done = subprocess.run([CREATEREPO, *options, str(folder)], capture_output=True, text=True, check=False)
        if done.returncode:
            message = f"{CREATEREPO} failed in {folder}: {done.stderr.strip()[-500:]}"
            raise Blocked(Finding("copy_failed", message, "Correct that and run again."))
        return {f"repodata/{path.name}": path.read_bytes() for path in sorted(Path(scratch, "repodata").iterdir())}
