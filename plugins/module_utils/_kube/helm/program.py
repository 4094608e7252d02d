"""The helm program, version 3 or 4."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ..api import credentials
from ..api.client import Api, Object
from ..api.errors import ClusterError

OLDEST = (3, 13)
MANAGED_LABEL = "gpufleet.nvidia/managed"


def causes(output: str) -> str:
    """`helm repo update` gives its reasons on standard output, indented."""
    return " ".join(line.strip() for line in output.splitlines() if line.startswith("\t"))


class Helm:
    def __init__(self, binary: str, folder: Path, timeout: int) -> None:
        found = shutil.which(binary)
        fix = "Install Helm 3.13 or later on the controller, or name the program with gpu_helm_binary."
        if not found:
            raise ClusterError("helm_missing", f"The program {binary} was not found on the controller.", fix)
        self.binary, self.folder, self.timeout = found, folder, timeout
        version = re.match(r"v(\d+)\.(\d+)\S*", self.run("helm_missing", "version", "--short"))
        if not version or (int(version[1]), int(version[2])) < OLDEST:
            raise ClusterError("helm_missing", f"{found} is {version[0] if version else 'not Helm'}.", fix)
        self.major = int(version[1])

    def private_file(self, name: str, content: Any) -> str:
        """Values and credentials go through files, never the command line."""
        path = self.folder / name
        path.touch(mode=0o600)
        # Escaped surrogate pairs are JSON, but not the YAML that Helm parses.
        path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        return str(path)

    def run(self, error_code: str, *words: str, fix: str = "") -> str:
        # HELM_KUBE* variables would send Helm to another cluster than the one that was planned for.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}
        if any(word.startswith("--kubeconfig=") for word in words):
            # That file names the proxy if the plan used one. Helm would read NO_PROXY by rules of its own.
            environment = {name: value for name, value in environment.items() if not name.lower().endswith("_proxy")}
        # The home folder may be read-only, as in a container.
        environment["HELM_CACHE_HOME"] = str(self.folder / "cache")
        try:
            # Ansible's run_command has no timeout.
            done = subprocess.run(  # pylint: disable=ansible-bad-function
                [self.binary, *words],
                env=environment | {"HELM_DRIVER": "secret", "HELM_DEBUG": "false"},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout + 60,
                check=False,
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else f"no result after {error.timeout:.0f} seconds"
            raise ClusterError(error_code, f"helm {words[0]} failed: {cause}.", fix) from error
        if done.returncode:
            said = done.stderr.split("Error: ", 1)[-1].split("\n\nUse --debug")[0].strip()
            raise ClusterError(error_code, f"helm {words[0]} failed: {said[:2000]} {causes(done.stdout)}".strip(), fix)
        return done.stdout

    def upgrade(self, api: Api, name: str, namespace: str, package: Path, values: Object) -> None:
        self.run(
            "helm_failed",
            *("upgrade", "--install", "--reset-values", "--skip-crds", f"--labels={MANAGED_LABEL}=true"),
            *self._cluster_options(api, namespace),
            f"--values={self.private_file('values.json', values)}",
            # As Helm 3 does. Server-side apply stops at any field that was patched, and at some charts' nulls.
            *(["--server-side=false"] if self.major >= 4 else []),
            *("--", name, str(package)),
            fix="Correct the cause and run again: a failed release is picked up where it stopped.",
        )

    def uninstall(self, api: Api, name: str, namespace: str, *flags: str) -> None:
        options = self._cluster_options(api, namespace)
        self.run("helm_failed", "uninstall", *flags, *options, "--", name, fix="Correct the cause and run again.")

    def _cluster_options(self, api: Api, namespace: str) -> list[str]:
        kubeconfig = self.private_file("kubeconfig.json", credentials.as_kubeconfig(api.configuration))
        return [f"--namespace={namespace}", f"--kubeconfig={kubeconfig}", f"--timeout={self.timeout}s"]
