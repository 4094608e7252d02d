"""Say that a long task is still going. Ansible shows nothing of one until it has ended."""

from __future__ import annotations

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Iterator

FIRST_SECONDS, THEN_SECONDS = 20.0, 60.0


@contextlib.contextmanager
def ticking(say: Callable[[str], None], subject: str, news: str) -> Iterator[None]:
    started, is_over = time.monotonic(), threading.Event()

    def tick() -> None:
        pause = FIRST_SECONDS
        while not is_over.wait(pause):
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            say(f"{subject}: [{minutes}:{seconds:02}] {news}")
            pause = THEN_SECONDS

    # Ansible keeps the running task in context variables.
    thread = threading.Thread(target=contextvars.copy_context().run, args=(tick,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
