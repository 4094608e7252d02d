"""The errors that cluster code raises."""

from __future__ import annotations


class ClusterError(Exception):
    """What was found and what to do about it, in the shape of a plan's blocker."""

    # Of the API server's Status: its own words, and the reasons in details.causes.
    said = ""
    causes: tuple[str, ...] = ()

    def __init__(self, code: str, message: str, fix: str = "", status: int | None = None) -> None:
        super().__init__(f"{message} {fix}".strip())
        self.code, self.message, self.fix, self.status = code, message, fix, status

    def finding(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "fix": self.fix}


class BadCertificate(ClusterError):
    """One side of the TLS handshake does not accept the other's certificate."""


class Tolerating:
    """As contextlib.suppress, for these HTTP statuses."""

    def __init__(self, *statuses: int) -> None:
        self.statuses = statuses

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, ClusterError) and error.status in self.statuses


def from_newer_release(finding: str) -> ClusterError:
    message = f"{finding} from a newer release of this collection."
    return ClusterError("record_unreadable", message, "Upgrade gpufleet.nvidia.")
