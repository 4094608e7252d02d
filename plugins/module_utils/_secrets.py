"""Find the secrets that users put in chart values, so that reports, diffs and errors can leave them out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

HIDDEN = "********"
SECRET_NAME = re.compile(r"(?i)(pass(word|wd|phrase)?|token|credentials?|(api|access|private|secret|license)[-_]?key)$")
SECRET_VARIABLE = re.compile(r"(?i)PASS(WORD|WD)|TOKEN|SECRET|CREDENTIAL|_KEY$")
# Up to the last @, and without a scheme too, as proxies are often written.
LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)|^[^/\s:]+:[^/\s]+(?=@(?!sha\d+:))")
# The chart also takes extra objects as text.
SECRET_AS_TEXT = re.compile(r"""kind["']?\s*:\s*["']?Secret\b""")
SECRET_FIELDS = ("data", "stringData")


def _holds_secret(parent: dict[str, Any], key: str) -> bool:
    if parent.get("kind") == "Secret" and key in SECRET_FIELDS:
        return True
    if isinstance(parent[key], (dict, list, bool)):
        return False
    if key == "value":
        return bool(SECRET_VARIABLE.search(str(parent.get("name", ""))))
    return bool(SECRET_NAME.search(str(key)))


def _is_wholly_secret(value: Any, by_place: bool) -> bool:
    return value not in ("", None) and (by_place or bool(SECRET_AS_TEXT.search(str(value))))


def hide(value: Any, is_secret: bool = False) -> Any:
    """A copy without secrets."""
    if isinstance(value, dict):
        return {key: hide(item, is_secret or _holds_secret(value, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item, is_secret) for item in value]
    if _is_wholly_secret(value, is_secret):
        return HIDDEN
    return LOGIN.sub(HIDDEN, value) if isinstance(value, str) else value


def find(value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from find(item, is_secret or _holds_secret(value, key))
    elif isinstance(value, list):
        for item in value:
            yield from find(item, is_secret)
    elif _is_wholly_secret(value, is_secret):
        yield str(value)
    elif isinstance(value, str):
        yield from LOGIN.findall(value)


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
