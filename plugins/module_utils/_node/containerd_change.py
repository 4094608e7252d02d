"""Change containerd's configuration as one transaction.

It is one process on the node, so that a lost connection cannot come between a bad edit and its undoing.
"""

import json
import os
import shutil
import signal
import tempfile
import time
from typing import Any, Callable, Dict, Optional

from . import containerd, paths, toml_secrets
from .shell import NodeError, last_lines, read_bytes, run

Live = Dict[str, Any]


def shortfall(live: Live, expected: Dict[str, Any]) -> Optional[str]:
    """What the live runtime lacks, if anything."""
    handler = live["handlers"].get("nvidia")
    if not handler or not handler["type"]:
        return "the live containerd does not offer the handler nvidia"
    if os.path.basename(handler["binary"]) != "nvidia-container-runtime":
        return "containerd's handler nvidia runs {}".format(handler["binary"] or "runc")
    if expected["cdi"] and not live["cdi"]:
        return "the live containerd has CDI switched off"
    if expected["default"] and live["default"] != "nvidia":
        return "containerd's default runtime is {}".format(live["default"])
    return None


def apply(change: Dict[str, Any]) -> None:
    path = os.path.realpath(change["path"])
    before = read_bytes(path)
    if containerd.checksum(before) != change["checksum"]:
        raise NodeError(f"{path} changed after the plan was made, so it was left alone. Run again.")
    secrets = toml_secrets.hide((before or b"").decode())[1]
    after = toml_secrets.restore(change["text"], secrets).encode()

    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if after != before:
        _keep_original(change["path"], before)
        _write(path, after)
    restarted = False
    try:
        loaded = run([change["binary"], "--config", change["main"], "config", "dump"])
        if loaded.rc:
            raise NodeError("containerd cannot load it: " + toml_secrets.hide(last_lines(loaded.err))[0])
        if change["restart"]:
            restarted = True
            _restart(change, lambda live: shortfall(live, change["expected"]))
    except NodeError as error:
        outcome = _undo(change, path, before, restarted)
        raise NodeError(f"The new {path} did not work: {error}\n{outcome}") from error


def _undo(change: Dict[str, Any], path: str, before: Optional[bytes], restarted: bool) -> str:
    if before is None:
        os.unlink(path)
    else:
        _write(path, before)
    if not restarted:
        return "The previous file is back, and containerd was not restarted."
    try:
        _restart(change, lambda live: None)
    except NodeError as error:
        return f"The previous file is back, but containerd does not work with it either. Repair it by hand: {error}"
    return "The previous file is back, and containerd works again."


def _restart(change: Dict[str, Any], judge: Callable[[Live], Optional[str]]) -> None:
    run(["systemctl", "reset-failed", containerd.UNIT])
    restart = run(["systemctl", "restart", containerd.UNIT], timeout=change["timeout"])
    if restart.rc:
        raise NodeError(f"{restart.text}\n{containerd.last_words()}")
    # The unit is active even when CRI is dead, so only an answer counts.
    deadline = time.monotonic() + change["timeout"]
    while True:
        try:
            live = containerd.live(change["socket"])
            break
        except NodeError as error:
            if time.monotonic() > deadline:
                raise NodeError(f"{error}\n{containerd.last_words()}") from error
            time.sleep(0.5)
    problem = judge(live)
    if problem:
        raise NodeError(problem + ". A file that it imports may override the setting.")


def _keep_original(path: str, data: Optional[bytes]) -> None:
    record = paths.RECORD.format("runtime")
    if not os.path.exists(record):
        _write(paths.ORIGINAL_CONTAINERD_CONFIG, data or b"", mode=0o600)
        _write(record, json.dumps({"format": paths.RECORD_FORMAT, "path": path, "existed": data is not None}).encode())


def _write(path: str, data: bytes, mode: int = 0o644) -> None:
    os.makedirs(os.path.dirname(path), mode=0o755, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".gpufleet-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if os.path.exists(path):
            shutil.copymode(path, draft)
            os.chown(draft, os.stat(path).st_uid, os.stat(path).st_gid)
        else:
            os.chmod(draft, mode)
        os.rename(draft, path)
    except OSError:
        os.unlink(draft)
        raise
