"""Helm's record of a release, read from the Secrets that hold it."""

from __future__ import annotations

import base64
import gzip
import json
import time
from dataclasses import dataclass
from datetime import datetime

from ..api.client import Api, Object
from .chart import Values
from .program import MANAGED_LABEL

UNFINISHED = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")


@dataclass(frozen=True)
class Revision:
    secret: Object
    record: Object

    @property
    def status(self) -> str:
        return str(self.record["info"]["status"])

    @property
    def chart_version(self) -> str:
        return str(self.record["chart"]["metadata"]["version"])

    @property
    def values(self) -> Values:
        return self.record.get("config") or {}

    @property
    def is_ours(self) -> bool:
        return MANAGED_LABEL in self.secret["metadata"]["labels"]

    @property
    def created(self) -> float:
        return datetime.fromisoformat(self.secret["metadata"]["creationTimestamp"].replace("Z", "+00:00")).timestamp()


def secrets(api: Api, name: str, namespace: str) -> list[Object]:
    """One for each revision, oldest first."""
    found = api.items(f"/api/v1/namespaces/{namespace}/secrets", labelSelector=f"owner=helm,name={name}")
    return sorted(found, key=lambda secret: int(secret["metadata"]["labels"]["version"]))


def latest(api: Api, name: str, namespace: str) -> Revision | None:
    if not (found := secrets(api, name, namespace)):
        return None
    packed = base64.b64decode(base64.b64decode(found[-1]["data"]["release"]))
    revision = Revision(found[-1], json.loads(gzip.decompress(packed)))
    return None if revision.status == "uninstalled" else revision


def release_lock(api: Api, name: str, namespace: str, grace: int) -> None:
    """Helm refuses to touch a pending release. Wait for whoever may be at work, then record that it failed.

    Unlike a rollback or an uninstall, this deletes nothing and keeps the history.
    """
    deadline = time.time() + grace
    while (revision := latest(api, name, namespace)) and revision.status in UNFINISHED:
        if time.time() >= min(deadline, revision.created + grace):
            info = revision.record["info"] | {"status": "failed", "description": f"Abandoned in {revision.status}"}
            packed = base64.b64encode(gzip.compress(json.dumps(revision.record | {"info": info}).encode()))
            found = revision.secret["metadata"]
            metadata = {"labels": {"status": "failed"}, "resourceVersion": found["resourceVersion"]}
            patch = {"metadata": metadata, "data": {"release": base64.b64encode(packed).decode()}}
            api.patch(f"/api/v1/namespaces/{namespace}/secrets/{found['name']}", patch)
            return
        time.sleep(1)
