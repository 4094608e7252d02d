"""Run copies side by side, say how far they are, and let no two of them move the same blob."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from ..._model.findings import Blocked, Finding, some
from .skopeo import CopyFailed

QUIET_SECONDS = 30
FIX = "Correct that and run again, which goes on from here. Logins and CAs go in gpu_registries."


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    # The sizes of the blobs that the target lacks.
    blobs: dict[str, int]
    work: Callable[[], None]


def amount(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def total(jobs: list[Job]) -> int:
    return sum({digest: size for job in jobs for digest, size in job.blobs.items()}.values())


def run(jobs: list[Job], at_once: int, say: Callable[[str], None], stop: Callable[[], None]) -> None:
    """Small ones go first, as they bring the base layers that others wait for. Raises Blocked."""
    waiting = sorted(jobs, key=lambda job: total([job]))
    running: dict[Future[None], Job] = {}
    done: list[Job] = []
    failures: list[Finding] = []

    def progress() -> str:
        return f"[{len(done)}/{len(jobs)}, {amount(total(done))} of {amount(total(jobs))}]"

    with ThreadPoolExecutor(at_once) as pool:
        try:
            while running or (waiting and not failures):
                arrived = {digest for job in done for digest in job.blobs}
                for job in [] if failures else list(waiting):
                    moving = {digest for other in running.values() for digest in other.blobs} - arrived
                    if len(running) < at_once and moving.isdisjoint(job.blobs):
                        waiting.remove(job)
                        running[pool.submit(job.work)] = job
                ended = wait(running, QUIET_SECONDS, FIRST_COMPLETED).done
                if not ended:
                    say(f"{progress()} still copying {some([job.name for job in running.values()], 3)}")
                for future in ended:
                    job = running.pop(future)
                    try:
                        future.result()
                    except CopyFailed as error:
                        failures.append(Finding("copy_failed", f"skopeo could not copy {job.name}: {error}", FIX))
                    else:
                        done.append(job)
                        say(f"{progress()} copied {job.name}")
        finally:
            stop()
    if failures:
        raise Blocked(*failures)
