"""The statuses of an image, and the errors that registry code raises."""

from __future__ import annotations

from typing import Literal

Status = Literal["present", "missing", "wrong_platform", "denied", "rate_limited", "unreachable"]


class BadOption(ValueError):
    """Fails the module. Its text says what was found and what to do."""


class Unavailable(Exception):
    """Why an image is not present. The message leaves the image out, so that those with one cause can be grouped."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message
