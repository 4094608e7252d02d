"""The errors that cluster code raises."""

from __future__ import annotations


class ClusterError(Exception):
    """What was found and what to do about it, in the shape of a plan's blocker."""

    def __init__(self, code: str, message: str, fix: str = "", status: int | None = None) -> None:
        super().__init__(f"{message} {fix}".strip())
        self.code, self.message, self.fix, self.status = code, message, fix, status

    def finding(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "fix": self.fix}


class BadCertificate(ClusterError):
    """One side of the TLS handshake does not accept the other's certificate."""
