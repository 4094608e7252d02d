"""Reset a drained node's GPUs. All of them, as those that NVLink joins can be reset only together."""

from typing import List

from . import atomic, paths, smi
from .driver.holders import DAEMONS
from .facts import health
from .shell import NodeError, last_lines, run

SECONDS = 600


def reset() -> None:
    """Raises NodeError. Whatever happens, the units that ran are started again."""
    active = [unit for unit in DAEMONS if not run(["systemctl", "--quiet", "is-active", unit]).rc]
    logged = health.xid_lines()
    is_persistent = smi.is_persistent()
    try:
        for unit in reversed(active):
            _require(["systemctl", "stop", unit])
        # Without the daemon, the driver's own persistence mode would hold them too.
        run(["nvidia-smi", "-pm", "0"])
        _require(["nvidia-smi", "--gpu-reset"])
        atomic.write(paths.XIDS_BEFORE_RESET, "".join(line + "\n" for line in logged).encode())
    finally:
        failed = [unit for unit in active if run(["systemctl", "start", unit], SECONDS).rc]
        if is_persistent:
            run(["nvidia-smi", "-pm", "1"])
    if failed:
        raise NodeError("{} did not start again. See: journalctl -u {}".format(" and ".join(failed), failed[0]))


def _require(argv: List[str]) -> None:
    answer = run(argv, SECONDS)
    if answer.rc:
        raise NodeError("`{}` failed: {}".format(" ".join(argv), " ".join(last_lines(answer.text, 4).split())))
