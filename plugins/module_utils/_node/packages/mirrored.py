"""Packages from a lock file's mirror.

The package manager never contacts it: each file is downloaded here, and used only if it has the lock's checksum.
So no file on the node needs the mirror's password, and the node's own repositories need not answer.
"""

import os
from typing import Any, Dict, List, Optional

from . import access
from .manager import Installed, Offer, Request, Transaction, Trial, Unresolvable, Versions, Wanted
from .web import Site, WebError

# Each index is also kept under its checksum, so that a later import does not take it from an earlier lock file.
BY_HASH = "by-hash/SHA256/"
# The location of the offers that belong to the locked driver and toolkit. A repository can hold several of each.
LOCKED = "locked"
# The node needs none of these, and a Release file's date can be ahead of its clock.
UNUSED = ("Release",)
ATTEMPTS = 3


class Mirror:
    def __init__(self, about: Request) -> None:
        self.site = Site(about["url"], **access.of_mirror())
        self.files = {(file["name"], file["version"]): file for file in about["packages"]}

    def require(self, packages: Wanted) -> None:
        for file in (self.files[package] for package in packages if package in self.files):
            try:
                self._judge(file, self.site.fault(file))
            except WebError as error:
                raise Unresolvable("mirror_unusable", str(error)) from error

    def download(self, file: Dict[str, Any], target: str) -> None:
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                self._judge(file, self.site.download(file, target))
                return
            except WebError as error:
                if error.status == 404:
                    self._judge(file, "is missing")
                if not attempts_left or (error.status or 500) < 500:
                    raise Unresolvable("mirror_unusable", str(error)) from error

    def _judge(self, file: Dict[str, Any], fault: Optional[str]) -> None:
        if fault:
            raise Unresolvable("mirror_damaged", f"{self.site.address(file['path'])} {fault}")


class MirrorTrial(Trial):
    """Another trial, with the mirror's indexes as its only repository."""

    def __init__(self, trial: Trial, about: Request, members: Versions) -> None:
        super().__init__(trial.folder)
        self.trial, self.mirror, self.indexes, self.members = trial, Mirror(about), about["indexes"], members

    def refresh(self) -> None:
        for name in ("mirror", "mirror/repodata"):
            self.copy(name, "", [])
        for file in self.indexes:
            if file["path"] not in UNUSED:
                target = self.path("mirror/" + file["path"])
                self.mirror.download({**file, "path": BY_HASH + file["sha256"]}, target)
                os.chmod(target, 0o644)
        self.trial.use_only(self.path("mirror"))
        self.trial.refresh()

    def offers(self, names: List[str]) -> Dict[str, List[Offer]]:
        return {
            name: [Offer(offer.version, LOCKED if self.members.get(name) == offer.version else "") for offer in found]
            for name, found in self.trial.offers(names).items()
        }

    def simulate(self, install: Wanted, remove: List[str], set_version: str) -> Transaction:
        return self.trial.simulate(install, remove, set_version)

    def size(self, packages: Wanted) -> int:
        return sum(self.mirror.files[package]["size"] for package in packages if package in self.mirror.files)

    def fetch(self, packages: Wanted, installed: Installed) -> None:
        for file in (self.mirror.files[package] for package in packages):
            self.mirror.download(file, self.path(os.path.basename(file["path"])))
