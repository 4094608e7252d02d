"""The calls that put a held set of packages in place."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.work import Call, Work
from ..concern import file_calls

DOWNLOAD, INSTALL = "_package_fetch", "_package_apply"
OPTIONS = ("manager", "trust", "unhold", "install", "stored", "component", "uninstall", "hold")


def download(work: Work, component: str) -> Iterator[Call]:
    """`component` is for people."""
    if order := work.actions.get("download"):
        yield Call(DOWNLOAD, f"Download the {component}'s packages", {"order": order})


def of(work: Work, component: str) -> Iterator[Call]:
    yield from download(work, component)
    yield from file_calls(work)
    # One module, so that a lost connection cannot leave the packages released, or a failed build half-installed.
    if "manager" in work.actions:
        steps = {name: work.actions[name] for name in OPTIONS if name in work.actions}
        # Planning has simulated it, and check mode has not added the repository.
        yield Call(INSTALL, f"Install and hold the {component}'s packages", {"steps": steps}, False)
