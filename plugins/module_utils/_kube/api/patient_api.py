"""An API client that outlasts a restart of the server, and waits that say what they are waiting for."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from .client import READINESS, Api, Selection
from .credentials import Options
from .errors import ClusterError
from .outage import STARTING_SECONDS, Outage

PASSING = (429, 500, 502, 503, 504)
QUIET_SECONDS = 60


class Wait:
    def __init__(self, say: Callable[[str], None] = lambda _news: None, patience: float = 0) -> None:
        self.say, self.patience = say, patience
        self.started = self.said_at = time.monotonic()
        self.last = ""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def tell(self, news: str) -> None:
        """A short wait is not worth a line."""
        seconds = self.seconds
        if seconds > 1 and (news != self.last or time.monotonic() > self.said_at + QUIET_SECONDS):
            self.say(f"[{int(seconds) // 60}:{int(seconds) % 60:02}] {news}")
            self.last, self.said_at = news, time.monotonic()

    def goes_on(self, news: str, api: Api | None = None, until: Selection | None = None) -> bool:
        """Sleeps a little, unless the time is up. A change of `until`, which was just listed, ends the sleep."""
        seconds = self.seconds
        if seconds >= self.patience:
            return False
        self.tell(news)
        # A long wait looks seldom. It still does look, for what the watch does not cover.
        pause = min(0.3 + seconds / 20, 5)
        if api and until and api.watch(until, math.ceil(min(3 * pause, self.patience - seconds))):
            # Events come in bursts, and a proxy may end every watch at once.
            pause = pause / 10 - (self.seconds - seconds)
        time.sleep(max(pause, 0))
        return True


def left_after(timeout: float, remaining: Callable[[], list[str]], pause: float = 0.5) -> list[str]:
    """Waits in silence until nothing remains. Returns what still does when the time is up."""
    deadline = time.monotonic() + timeout
    while (left := remaining()) and time.monotonic() <= deadline:
        time.sleep(pause)
    return left


class PatientApi(Api):
    """A request may be carried out twice, so every write through it must have a precondition."""

    def __init__(self, options: Options, patience: float, say: Callable[[str], None]) -> None:
        super().__init__(options)
        self.patience, self.say = patience, say
        self.outages = 0

    def text(self, method: str, path: str, body: Any = None, content_type: str | None = None, **query: Any) -> str:
        if path == READINESS:
            return super().text(method, path)
        wait, is_refusal_final, outage = None, False, Outage(self)
        while True:
            try:
                return super().text(method, path, body, content_type, **query)
            except ClusterError as error:
                is_away = error.code == "cluster_unreachable"
                # For an eviction these are answers. A server that is starting refuses until it has read its roles.
                is_busy = error.status in PASSING and not path.endswith("/eviction")
                if not (is_away or is_busy or (wait and error.status in (401, 403))):
                    if error.status != 403 or is_refusal_final:
                        raise
                    # It takes connections before it serves them, so a restart may show in nothing but this refusal.
                    self._let_it_start()
                    is_refusal_final = True
                    continue
                if not outage.explains(error, time.monotonic()):
                    raise
                wait = wait or Wait(self.say, self.patience)
                self.outages += 1
                if not wait.goes_on(f"waiting for the API server at {self.server}"):
                    raise

    def _let_it_start(self) -> None:
        """Briefly, as a cluster may hide its readiness for good."""
        wait = Wait(self.say, min(self.patience, STARTING_SECONDS))
        while not self.is_ready() and wait.goes_on(f"waiting for the API server at {self.server}"):
            pass
