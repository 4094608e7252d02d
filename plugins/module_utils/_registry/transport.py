"""See a request through redirects and retries, and give up on a server once for all of its images."""

from __future__ import annotations

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urljoin

from . import headers
from .access import Access, Origin
from .causes import NoAnswer, Outlook
from .connections import Connections, Reply, Request
from .errors import Unavailable

MAX_REDIRECTS = 10
# Seconds that one request may spend waiting between its tries.
MAX_WAIT = 30
FIRST_BACKOFF = 0.25
# After so many requests in a row have used up their retries, the next ones get none.
MAX_STRIKES = 3
REDIRECTS = (301, 302, 303, 307, 308)
WORTH_RETRYING = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Limits:
    timeout: float = 10
    retries: int = 3
    workers: int = 32


@dataclass
class _Health:
    has_answered: bool = False
    strikes: int = 0
    given_up: str | None = None


def back_off(attempt: int) -> None:
    time.sleep(_backoff(attempt))


def _backoff(attempt: int) -> float:
    return FIRST_BACKOFF * (1 << min(attempt, 4))


def resolve(reply: Reply, target: str) -> str:
    """The URL that a redirect, a Link or a realm means."""
    try:
        url = urljoin(reply.url, target)
        Origin.of(url)
    except ValueError:
        raise Unavailable("unreachable", f"{reply.origin} points to something that is not an HTTP URL.") from None
    return url


class Transport:
    def __init__(self, access: Access, limits: Limits) -> None:
        self.access, self.limits = access, limits
        self._connections = Connections(access, limits.timeout, limits.workers)
        self._health: dict[Origin, _Health] = defaultdict(_Health)
        self._lock = threading.Lock()

    def send(self, request: Request, authorizations: Mapping[Origin, str]) -> Reply:
        """Each hop carries only the authorization of its own scheme, host and port."""
        first = Origin.of(request.url)
        for _hop in range(MAX_REDIRECTS + 1):
            origin = Origin.of(request.url)
            if request.body and origin != first:
                raise Unavailable("denied", f"{first} redirects the login to {origin}, where it is not sent.")
            own = {"Authorization": authorizations[origin]} if origin in authorizations else {}
            reply = self._persist(replace(request, headers={**request.headers, **own}), origin)
            if reply.status not in REDIRECTS or not reply.header("Location"):
                return reply
            request = replace(request, url=resolve(reply, reply.header("Location")))
        raise Unavailable("unreachable", f"{first} redirects more than {MAX_REDIRECTS} times; check it and any proxy.")

    def _persist(self, request: Request, origin: Origin) -> Reply:
        with self._lock:
            health = self._health[origin]
        retries, waited = self._retries(health), 0.0
        for attempt in itertools.count():
            if health.given_up:
                raise Unavailable("unreachable", health.given_up)
            asked: float | None = None
            try:
                reply = self._connections.exchange(request)
            except NoAnswer as error:
                if attempt >= retries[error.outlook]:
                    self._strike(health, error)
                    raise
            else:
                health.has_answered = True
                if reply.status not in WORTH_RETRYING:
                    if reply.status != 401:
                        health.strikes = 0
                    break
                asked = headers.retry_after(reply.header("Retry-After"), reply.header("Date"), time.time())
                if waited + (asked or 0) > MAX_WAIT or attempt >= retries[Outlook.PASSING]:
                    self._strike(health, None)
                    raise _overloaded(reply, asked)
            pause = max(asked or 0, _backoff(attempt))
            waited += pause
            time.sleep(pause)
        return reply

    def _retries(self, health: _Health) -> dict[Outlook, int]:
        if health.strikes >= MAX_STRIKES:
            return dict.fromkeys(Outlook, 0)
        once = min(1, self.limits.retries)
        return {
            Outlook.LASTING: 0,
            # A server that has never taken a connection is behind a firewall, not busy.
            Outlook.UNCONNECTED: once if health.has_answered else 0,
            Outlook.SILENT: once,
            Outlook.PASSING: self.limits.retries,
        }

    def _strike(self, health: _Health, error: NoAnswer | None) -> None:
        with self._lock:
            health.strikes += 1
            if error is None or error.outlook is Outlook.PASSING:
                return
            if error.outlook is Outlook.LASTING or not health.has_answered or health.strikes >= MAX_STRIKES:
                health.given_up = error.message


def _overloaded(reply: Reply, asked: float | None) -> Unavailable:
    # The wait itself differs from reply to reply, which would give one cause many messages.
    too_long = asked is not None and asked > MAX_WAIT
    wait = f" and asks for a wait of over {MAX_WAIT} seconds" if too_long else ""
    if reply.status == 429 or too_long:
        return Unavailable("rate_limited", f"{reply.origin} limits requests{wait}; try later, log in, or use a mirror.")
    return Unavailable("unreachable", f"{reply.origin} answers HTTP {reply.status}; try again later.")
