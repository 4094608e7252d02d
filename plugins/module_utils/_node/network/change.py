"""The proxy's and the CAs' share of a runtime's change."""

import contextlib
import os
import re
from typing import Any, Dict, List, Optional, Set

from ..atomic import write
from ..shell import NodeError, last_lines, read, read_bytes, run
from . import proxy_probe, state

Contents = Dict[str, Optional[bytes]]


def diffs(change: Dict[str, Any]) -> List[Dict[str, str]]:
    return [
        {"before_header": path, "after_header": path, "before": state.hidden(read(path) or ""), "after": text or ""}
        for path, text in sorted(change["files"].items())
    ]


class NetworkChange:
    """_host/runtime/network.py describes `change`."""

    def __init__(self, change: Dict[str, Any], login: Optional[str]) -> None:
        self.change, self.login = change, login
        self.before: Contents = {path: read_bytes(path) for path in change["files"]}
        self.after: Contents = {
            path: None if text is None else self._with_login(text).encode() for path, text in change["files"].items()
        }
        self.was_pending, self.has_begun = os.path.exists(state.PENDING), False
        self.store = state.STORES[change["store"]] if change["store"] else None
        self.bundle = read_bytes(self.store.bundle) if self.store else None
        self.lost: Set[bytes] = set()

    def _with_login(self, text: str) -> str:
        if state.PLACEHOLDER in text and not self.login:
            raise NodeError("gpu_network_proxy lost its login after the plan was made. Run again.")
        return text.replace(state.PLACEHOLDER, self.login or "")

    def require_proxy(self) -> None:
        if self.change["restarts"] and self.change["variables"]:
            proxy_probe.require(self._with_login(self.change["variables"]["HTTPS_PROXY"]))

    def put(self) -> None:
        self.has_begun = True
        self._put(self.after)
        # After a run that was cut off, the bundle can still hold a CA of ours whose file is gone.
        if self.store and not self.was_pending:
            self._require_the_sites_cas(self.store)

    def _require_the_sites_cas(self, store: state.Store) -> None:
        """People append a CA to the bundle itself, and it is lost when the bundle is made anew."""
        self.lost = _certificates(self.bundle) - _certificates(read_bytes(store.bundle), *self.before.values())
        if self.lost:
            raise NodeError(
                f"{store.add[0]} would drop {len(self.lost)} of the CAs in {store.bundle}, as they are in no other "
                f"file. Put them in {store.anchors}, or run it yourself to drop them."
            )

    def check(self, socket_path: str, name: str) -> None:
        live = state.live_proxy(socket_path)
        wanted = self.change["variables"] if live else {}
        wrong = sorted(key for key, value in wanted.items() if live and live[key] != self._with_login(value))
        if wrong:
            hint = "Take the proxy out of its other settings, such as a later drop-in or a wrapper script."
            raise NodeError("{} runs with another {} than its unit gives it. {}".format(name, ", ".join(wrong), hint))

    def commit(self) -> None:
        _delete(state.PENDING)

    def undo(self) -> None:
        if self.has_begun:
            self._put(self.before)
        if self.store and self.bundle and self.lost:
            write(os.path.realpath(self.store.bundle), self.bundle)
        if not self.was_pending:
            self.commit()

    def _put(self, contents: Contents) -> None:
        try:
            if self.change["restarts"]:
                write(state.PENDING, state.RELOAD.encode() if self.change["reloads"] else b"")
            for path, data in sorted(contents.items()):
                _put_file(path, data)
        except OSError as error:
            raise NodeError(f"cannot write {error.filename or 'a file'}: {error.strerror}") from error
        if self.change["reloads"]:
            _run(["systemctl", "daemon-reload"])
        if self.store:
            _refresh(self.store, contents)


def _certificates(*texts: Optional[bytes]) -> Set[bytes]:
    joined = b"".join(b"".join(filter(None, texts)).split())
    return set(re.findall(rb"-----BEGINCERTIFICATE-----([^-]+)", joined))


def _put_file(path: str, data: Optional[bytes]) -> None:
    if data is None:
        _delete(path)
        return
    mode = 0o600 if path.endswith(state.VARIABLES) else 0o644
    # A file keeps its mode when it is written, and the password must not be readable for a moment.
    with contextlib.suppress(FileNotFoundError):
        os.chmod(path, mode)
    write(path, data, mode)


def _delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    if path.endswith((state.DROP_IN, state.VARIABLES)):
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(path))


def _run(command: List[str]) -> None:
    done = run(command, timeout=300)
    if done.rc:
        raise NodeError("{} failed: {}".format(" ".join(command), last_lines(done.text)))


def _refresh(store: state.Store, contents: Contents) -> None:
    anchors = {path: data for path, data in contents.items() if os.path.dirname(path) == store.anchors}
    _run(store.drop if None in anchors.values() else store.add)
    missing = state.untrusted(store, [path for path, data in anchors.items() if data])
    if missing:
        hint = "Some stores take only a CA's certificate, and none takes one that it is told to distrust."
        raise NodeError("{} left {} out of {}. {}".format(store.add[0], ", ".join(missing), store.bundle, hint))
