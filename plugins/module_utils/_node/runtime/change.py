"""Change a runtime's configuration as one transaction.

It is one process on the node, so that a lost connection cannot come between a bad edit and its undoing.
"""

import json
import os
import signal
import time
from typing import Any, Dict, List, Optional

from .. import paths, record_format
from ..atomic import write
from ..network.change import NetworkChange
from ..shell import NodeError, read, read_bytes, run
from ..system import cri
from . import containerd, crio, effective_config, toml_read, toml_secrets
from .units import last_words

Config = Dict[str, Any]
RECORD = paths.RECORD.format("runtime")
HANDLER = ("containerd", "runtimes", "nvidia")
# The settings that an edit can change, and that others may set too.
SHARED_KEYS = (
    ("enable_cdi",),
    ("containerd", "default_runtime_name"),
    (*HANDLER, "runtime_type"),
    (*HANDLER, "options", "BinaryName"),
    (*HANDLER, "options", "SystemdCgroup"),
)


def shortfall(live: Dict[str, Any], expected: Dict[str, Any], name: str = "containerd") -> Optional[str]:
    """What the live runtime lacks, if anything."""
    handler = live["handlers"].get("nvidia")
    if not handler or not handler["type"]:
        return f"the live {name} does not offer the handler nvidia"
    if os.path.basename(handler["binary"]) != "nvidia-container-runtime":
        return "the handler nvidia of {} runs {}".format(name, handler["binary"] or "runc")
    if expected["systemd_cgroup"] not in (None, handler["systemd_cgroup"]):
        return f"the handler nvidia of {name} does not use the kubelet's cgroup driver"
    if expected["cdi"] and not live["cdi"]:
        return f"the live {name} has CDI switched off"
    if expected["default"] and live["default"] != "nvidia":
        return "the default runtime of {} is {}".format(name, live["default"])
    return None


def leftover(live: Dict[str, Any], expected: Dict[str, Any], name: str) -> Optional[str]:
    """What is wrong with the live runtime after our edit was undone, if anything."""
    if live["default"] == "nvidia" and not expected["may_stay_default"]:
        return f"the default runtime of {name} is still nvidia"
    if live["default"] not in live["handlers"]:
        return "{} has no handler for its default runtime {}".format(name, live["default"])
    return None


def apply(change: Dict[str, Any], proxy_login: Optional[str] = None) -> List[str]:
    """Returns warnings."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    return _Transaction(change, proxy_login).run()


class _Transaction:
    def __init__(self, change: Dict[str, Any], proxy_login: Optional[str]) -> None:
        self.change, self.name, self.file = change, change["name"], change["file"]
        self.path = os.path.realpath(self.file["path"]) if self.file else ""
        self.before = self.after = read_bytes(self.path)
        if self.file:
            if containerd.checksum(self.before) != self.file["checksum"]:
                raise NodeError(f"{self.path} changed after the plan was made, so it was left alone. Run again.")
            secrets = toml_secrets.hide((self.before or b"").decode(errors="surrogateescape"))[1]
            text = self.file["text"]
            self.after = None if text is None else toml_secrets.restore(text, secrets).encode()
        self.undoes = bool(change.get("undoes"))
        self.network = NetworkChange(change["network"], proxy_login) if change.get("network") else None
        self.was_restarted = False
        # containerd's own dump is the better witness: it leaves out other people's edits that await a restart.
        self.dumped = effective_config.dump(change["binary"], change["main"]) if change["binary"] else None
        self.was_running = self._answer(None) if change["restart"] and not self.dumped else None

    def run(self) -> List[str]:
        if self.network:
            self.network.require_proxy()
        old_pid = cri.server_pid(self.change["socket"])
        if self.after != self.before and not self.undoes:
            _keep_original(self.file["path"], self.before, self.after)
        if self.after != self.before or self.change["restart"] == "by itself":
            self._put(self.after)
        try:
            if self.dumped:
                self._refuse(self.dumped, effective_config.dump(self.change["binary"], self.change["main"]))
            if self.network:
                self.network.put()
            running = self._restart_and_check(old_pid) if self.change["restart"] else {}
        except NodeError as error:
            if self.after == self.before and not self.network:
                raise NodeError(f"No file was changed, but after a restart of {self.name}: {error}") from error
            new = [self.path] * (self.after != self.before) + ["proxy and CAs"] * bool(self.network)
            raise NodeError("The new {} did not work: {}\n{}".format(", ".join(new), error, self._undo())) from error
        if self.network:
            self.network.commit()
        changed = self._differences(self.was_running, running)
        return [f"The restart of {self.name} also applied someone else's edit of: {changed}."] if changed else []

    def _restart_and_check(self, old_pid: Optional[int]) -> Config:
        running = self._restart(old_pid)
        live = (crio.live if self.change["kind"] == "crio" else containerd.live)(self.change["socket"])
        # Nothing is expected of a handler that is the operator's.
        expected = self.change["expected"]
        problem = expected and (leftover if self.undoes else shortfall)(live, expected, self.name)
        if problem:
            raise NodeError("{}. {}".format(problem, self.change["hint"]))
        if self.after != self.before:
            self._refuse(self.was_running, running)
        if self.network:
            self.network.check(self.change["socket"], self.name)
        return running

    def _differences(self, before: Optional[Config], after: Config) -> str:
        sets_default = bool(self.change["expected"] and self.change["expected"]["default"])
        names = effective_config.differences(before, after, sets_default) if before else []
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    def _refuse(self, before: Optional[Config], after: Config) -> None:
        changed = self._differences(before, after)
        if changed:
            raise NodeError(f"other settings changed with it: {changed}.")

    def _undo(self) -> str:
        old_pid = cri.server_pid(self.change["socket"])
        restored = "The previous settings are back"
        if self.after != self.before or self.change["restart"] == "by itself":
            self._put(self.before)
            restored = "The new file is gone" if self.before is None else "The previous file is back"
        if self.network:
            try:
                self.network.undo()
            except NodeError as error:
                restored += f" (but {error})"
        if not self.was_restarted:
            return f"{restored}, and {self.name} was not restarted."
        try:
            remaining = self._differences(self.was_running, self._restart(old_pid))
        except NodeError as error:
            return f"{restored}, but {self.name} still does not work. Repair it by hand: {error}"
        pending = f" An earlier edit that awaited a restart changed {remaining}. If that is as meant, run again."
        return f"{restored}, and {self.name} works again.{pending if remaining else ''}"

    def _put(self, data: Optional[bytes]) -> None:
        if data is None:
            os.unlink(self.path)
            return
        folder = os.path.dirname(self.path)
        # CRI-O would load a draft in its drop-in folder.
        write(self.path, data, drafts=os.path.dirname(folder) if self.change["kind"] == "crio" else folder)

    def _restart(self, old_pid: Optional[int]) -> Config:
        self.was_restarted = True
        unit = self.change["unit"]
        if self.change["restart"] == "by itself":
            return self._answer(old_pid)
        run(["systemctl", "reset-failed", unit])
        restart = run(["systemctl", "restart", unit], timeout=self.change["timeout"])
        if restart.rc:
            raise NodeError(f"{restart.text}\n{last_words(unit)}")
        return self._answer(old_pid)

    def _answer(self, old_pid: Optional[int]) -> Config:
        """The unit is active even when CRI is dead, so only an answer counts, and only from a new process."""
        deadline = time.monotonic() + self.change["timeout"]
        while True:
            try:
                if old_pid and cri.server_pid(self.change["socket"]) == old_pid:
                    raise NodeError(f"the old process of {self.name} still holds its socket")
                return effective_config.running(self.change)
            except NodeError as error:
                if time.monotonic() > deadline:
                    raise NodeError("{}\n{}".format(error, last_words(self.change["unit"]))) from error
                time.sleep(0.5)


def _edited_files() -> List[Dict[str, Any]]:
    """In the order of their first edits. Release 0.1 recorded only the first, and not its keys."""
    text = read(RECORD)
    if text is None:
        return []
    record = record_format.parse("runtime", text)
    first = {"path": record["path"], "existed": record["existed"], "copy": paths.ORIGINAL_CONTAINERD_CONFIG}
    return list(record.get("files") or [{**first, "keys": None}])


def originals() -> List[Dict[str, Any]]:
    """Each edited file as it was before, with its secrets hidden. The text is None if the copy is lost."""
    texts = [(file, read(file["copy"])) for file in _edited_files()]
    return [{**file, "text": text and toml_secrets.hide(text)[0]} for file, text in texts]


def _shared_settings(data: Optional[bytes]) -> Dict[Any, Any]:
    plugins = toml_read.load_or_empty((data or b"").decode(errors="replace")).get("plugins", {})
    return {(name, key[-1]): toml_read.lookup(plugins, name, *key) for name in plugins for key in SHARED_KEYS}


def _keep_original(path: str, before: Optional[bytes], after: Optional[bytes]) -> None:
    files = _edited_files()
    if all(file["path"] != path for file in files):
        copy = paths.ORIGINAL_CONTAINERD_CONFIG + (f".{len(files)}" if files else "")
        write(copy, before or b"", mode=0o600)
        files.append({"path": path, "existed": before is not None, "copy": copy, "keys": []})
    old = _shared_settings(before)
    changed = {place[-1] for place, value in _shared_settings(after).items() if value != old.get(place)}
    for file in files:
        if file["path"] == path and file["keys"] is not None:
            file["keys"] = sorted(changed.union(file["keys"]))
    first = {key: files[0][key] for key in ("path", "existed")}
    write(RECORD, json.dumps({"format": paths.RECORD_FORMAT, **first, "files": files}).encode())
