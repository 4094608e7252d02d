"""The one Secret that lets a release's pods pull from registries that need a login."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..._registry.access import canonical_host
from ..._shared.steps import Step, step
from ..api.client import Api, Object
from ..api.errors import ClusterError
from . import drift
from .program import MANAGED_LABEL

RELEASE_LABEL = "gpufleet.nvidia/pull-secret-of"
KEY = ".dockerconfigjson"
Auths = dict[str, dict[str, str]]


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def logins(registries: dict[str, Any], hosts: Iterable[str]) -> Auths:
    """The `auths` of a Docker configuration, for those of the hosts that have a username."""
    known = {canonical_host(host): access for host, access in registries.items() if isinstance(access, dict)}
    found = {}
    for host in sorted(hosts):
        if username := known.get(host, {}).get("username"):
            password = known[host].get("password")
            login = {"username": str(username), "password": "" if password is None else str(password)}
            found[host] = login | {"auth": _encoded(":".join(login.values()))}
    return found


@dataclass(frozen=True)
class Work:
    """Holds nothing secret, so that it can be shown."""

    write: list[Step]
    obsolete: list[str]

    def steps(self) -> list[Step]:
        return self.write + [drift.deleting(f"Secret/{name}") for name in self.obsolete]


class PullSecret:
    def __init__(self, api: Api, release: str, namespace: str, name: str | None, auths: Auths) -> None:
        self.api, self.release, self.namespace, self.auths = api, release, namespace, auths
        self.name = name if auths else None
        self.collection = f"/api/v1/namespaces/{namespace}/secrets"

    def _manifest(self) -> Object:
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.name, "labels": {MANAGED_LABEL: "true", RELEASE_LABEL: self.release}},
            "type": "kubernetes.io/dockerconfigjson",
            "data": {KEY: _encoded(json.dumps({"auths": self.auths}, sort_keys=True))},
        }

    def work(self) -> Work:
        ours = self.api.items(self.collection, labelSelector=f"{MANAGED_LABEL},{RELEASE_LABEL}={self.release}")
        obsolete = sorted({secret["metadata"]["name"] for secret in ours} - {self.name})
        verb = self._needed_write() if self.name else None
        wording = "{verb} Secret/{name} (logins for {hosts})"
        write = step("write_secret", wording, verb=verb, name=self.name, hosts=[*self.auths])
        return Work([write] if verb else [], obsolete)

    def _needed_write(self) -> str | None:
        live = self.api.get(f"{self.collection}/{self.name}")
        if not live:
            return "create"
        labels = live["metadata"].get("labels", {})
        if MANAGED_LABEL not in labels or labels.get(RELEASE_LABEL, self.release) != self.release:
            raise ClusterError(
                "operator_conflict",
                f"The Secret {self.namespace}/{self.name} exists, and was not made for the release {self.release}.",
                "Delete it; or, to keep it, name it in the values' imagePullSecrets and take the login out of "
                "gpu_registries.",
            )
        is_current = RELEASE_LABEL in labels and live.get("data", {}).get(KEY) == self._manifest()["data"][KEY]
        return None if is_current else "update"

    def write(self) -> None:
        self.api.apply(f"{self.collection}/{self.name}", self._manifest())

    def delete(self, names: list[str]) -> None:
        for name in names:
            self.api.call("DELETE", f"{self.collection}/{name}")
