"""Tell an API server that is restarting, which a wait outlasts, from refused credentials, which end it."""

from __future__ import annotations

from .client import Api
from .errors import BadCertificate, ClusterError

STARTING_SECONDS = 30


class Outage:
    """A server that is starting answers 403 until it has read its roles, and 401 until it can check tokens."""

    def __init__(self, api: Api, has_begun: bool = False, starting_seconds: float = STARTING_SECONDS) -> None:
        self.api, self.has_begun, self.starting_seconds = api, has_begun, starting_seconds
        self._refused_at: float | None = None
        self._was_ready = False
        # Whether the last refusal will be final within a bounded time.
        self.is_timing_refusal = False

    def explains(self, error: ClusterError, now: float) -> bool:
        """Whether waiting may help."""
        if error.status not in (401, 403) and not isinstance(error, BadCertificate):
            self.end()
            self.has_begun = True
            return True
        if self._refused_at is None:
            self._refused_at = now
        seconds = now - self._refused_at
        self.is_timing_refusal = error.status != 403 or not self.has_begun
        if error.status != 403:
            return self.has_begun and seconds < self.starting_seconds
        # A cluster may hide its readiness for good.
        if self._was_ready or (seconds >= STARTING_SECONDS and not self.has_begun):
            return False
        # It may have become ready since it refused, so it is asked once more.
        self._was_ready = self.api.is_ready()
        self.is_timing_refusal |= self._was_ready
        return True

    def end(self) -> None:
        """The server has answered."""
        self.has_begun = self._was_ready = self.is_timing_refusal = False
        self._refused_at = None
