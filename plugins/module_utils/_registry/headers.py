"""Read the reply headers that steer a client: WWW-Authenticate, Link and Retry-After (RFC 9110 and RFC 8288)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime

_WORD = r"[\w!#$%&'*+.^`|~-]+"
# A scheme, or a parameter. Servers leave URLs unquoted, so a bare value runs to the next comma or space.
_ITEM = re.compile(rf'({_WORD})(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?', re.DOTALL)
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATIONS = re.compile(r'(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))')


@dataclass(frozen=True)
class Challenge:
    scheme: str
    parameters: dict[str, str]


def challenges(header: str) -> list[Challenge]:
    """Schemes and parameter names come back in lower case. What cannot be read is skipped."""
    found: list[Challenge] = []
    for item in _ITEM.finditer(header):
        name, quoted, bare = item.groups()
        if quoted is None and bare is None:
            found.append(Challenge(name.lower(), {}))
        elif found:
            value = bare if quoted is None else re.sub(r"(?s)\\(.)", r"\1", quoted)
            found[-1].parameters.setdefault(name.lower(), value)
    return found


def answerable_challenge(header: str) -> Challenge | None:
    """Bearer is preferred, as runtimes prefer it."""
    offered = challenges(header)
    bearer = [each for each in offered if each.scheme == "bearer" and each.parameters.get("realm")]
    basic = [each for each in offered if each.scheme == "basic"]
    return next(iter(bearer + basic), None)


def next_page(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        relations = _RELATIONS.search(parameters)
        if relations and "next" in (relations[1] or relations[2] or "").lower().split():
            return str(target)
    return None


def retry_after(header: str, date: str, now: float) -> float | None:
    """Seconds to wait. A date counts from the reply's own Date, in case the clocks differ."""
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", header.strip()):
        return float(header)
    until = _timestamp(header)
    return None if until is None else max(0.0, until - (_timestamp(date) or now))


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return None
