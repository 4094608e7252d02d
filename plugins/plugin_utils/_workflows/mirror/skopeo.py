"""The program skopeo. Every option used here is in its releases 1.9.3 and 1.22."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ....module_utils._registry import mirrors
from ....module_utils._registry.access import Access
from ....module_utils._shared import secrets
from ..._model.findings import Blocked, Finding

# The oldest that was tried with a chart, which is not an image.
OLDEST = (1, 9)


class CopyFailed(Exception):
    pass


def find() -> str:
    """Raises Blocked."""
    fix = "Install skopeo {}.{} or later on the controller.".format(*OLDEST)
    binary = shutil.which("skopeo")
    if not binary:
        raise Blocked(Finding("skopeo_missing", "The program skopeo was not found on the controller.", fix))
    said = subprocess.run([binary, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"version (\d+)\.(\d+)\S*", said)
    if not version or (int(version[1]), int(version[2])) < OLDEST:
        raise Blocked(Finding("skopeo_missing", f"{binary} is {version[0] if version else 'not skopeo'}.", fix))
    return binary


def _private_file(scratch: Path) -> tuple[IO[str], str]:
    """With its path for a child that inherits it. On Linux it has no name, so that even a killed run leaves none."""
    if Path("/proc/self/fd").is_dir():
        nameless = tempfile.TemporaryFile("w", dir=scratch)  # noqa: SIM115
        return nameless, f"/proc/self/fd/{nameless.fileno()}"
    named = tempfile.NamedTemporaryFile("w", dir=scratch)  # noqa: SIM115
    return named, named.name


class Skopeo:
    def __init__(self, registries: Mapping[str, Access], scratch: Path) -> None:
        self._binary, self._registries, self._scratch = find(), registries, scratch
        self._running: list[subprocess.Popen[str]] = []
        logins = {host: access.login for host, access in registries.items() if access.login}
        auths = {host: login.basic.removeprefix("Basic ") for host, login in logins.items()}
        self._secrets = [*auths.values(), *(login.password for login in logins.values() if login.password)]
        self._auth, self._auth_file = _private_file(scratch)
        json.dump({"auths": {host: {"auth": auth} for host, auth in auths.items()}}, self._auth)
        self._auth.flush()

    def copy(self, source: str, target: str, *options: str, folder: Path | None = None) -> None:
        """Each side is an image with its transport. Raises CopyFailed."""
        command = [
            *(self._binary, "copy", "--all", "--preserve-digests", "--quiet", "--retry-times=2"),
            # Few targets can store signatures, and skopeo would rather stop than drop them.
            "--remove-signatures",
            *(*self._reach("src", source), *self._reach("dest", target), *options, source, target),
        ]
        with subprocess.Popen(
            command,
            cwd=folder,
            pass_fds=[self._auth.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as child:
            self._running.append(child)
            said = child.communicate()[0].strip().rpartition("\n")[2]
        if child.returncode:
            cause = said.partition('msg="')[2].removesuffix('"').replace('\\"', '"') or said
            raise CopyFailed(secrets.scrub(cause, self._secrets)[:1000] or f"it ended with status {child.returncode}")

    def stop(self) -> None:
        for child in self._running:
            child.terminate()

    def _reach(self, side: str, image: str) -> list[str]:
        if not image.startswith("docker://"):
            return []
        host = mirrors.host_of(image.removeprefix("docker://"))
        access = self._registries.get(host) or Access(host)
        # Its only way to allow plain HTTP.
        options = [f"--{side}-authfile={self._auth_file}", f"--{side}-tls-verify={str(not access.plain_http).lower()}"]
        if access.ca_file:
            certificates = Path(tempfile.mkdtemp(dir=self._scratch))
            shutil.copyfile(access.ca_file, certificates / "ca.crt")
            options.append(f"--{side}-cert-dir={certificates}")
        return options
