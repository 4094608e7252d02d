"""Take secrets out of text that other programs wrote, such as logs and events."""

from __future__ import annotations

import re
from collections.abc import Iterable

from . import secrets

# A shorter value, such as the "true" of USE_TOKEN, is an ordinary word too.
SHORTEST_SECRET = 6
_PASSWORD = r"(?:pass(?:word|wd|phrase)|[-_]pass|[-_]pwd)"
_NAME = rf"(?:{_PASSWORD}|token|secret|credentials?|(?:api|access|private|secret|license)[-_]?key|_key|sig(?:nature)?)"
_QUOTED = r"""\\?"[^"\n]*"|'[^'\n]*'"""
# The first group stays, and the rest of the match goes.
PATTERNS = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)",
        rf"(){secrets.URL_LOGIN}",
        r"(://)[^/\s]+(?=@)",
        r"(?i)([?&](?:key|auth|pass|pwd)=)[^\s&\"']+",
        r"(?i)(proxy\s?[=:]\s?[\"']?)[^/\s:]+:[^/\s]+(?=@)",
        r"(?i)(authorization[\"']?\s?[:=]\s?[\[\"']*(?:(?:basic|bearer|token) )?)[\w.~+/=-]{8,}",
        r"(\bBearer )(?!realm)[\w.~+/=-]{12,}",
        r"()\b(?:nvapi-[\w-]{16,}|hf_\w{20,}|gh[pousr]_\w{20,}|glpat-[\w-]{16,}|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w.-]{8,})",
        rf"(?i)({_NAME}=)(?:{_QUOTED}|[^\s&\"']+)",
        rf"(?i)((?:{_NAME}|\"auth)\\?[\"']?\s?[:=]\s?)(?:{_QUOTED})",
        rf"(?i)((?:{_PASSWORD}\s?[:=]|--[\w-]{{0,30}}{_NAME}) ?)(?!\*{{8}})[^\s\"']+",
        # "failed to fetch anonymous token: unexpected status" has no secret.
        rf"(?i)({_NAME}\s?[:=] ?)(?=[\w.+/=-]*\d)[\w.+/=-]{{8,}}",
        r"((?:\s-u|--user|--creds)[ =][^\s:]+:)\S+",
    )
)
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def redact(text: str, known: Iterable[str] = ()) -> str:
    """`known` are values that are secret however they appear, as secrets.find gives them."""
    text = secrets.scrub(TERMINAL_CODES.sub("", text), {value for value in known if len(value) >= SHORTEST_SECRET})
    for pattern in PATTERNS:
        text = pattern.sub(rf"\g<1>{secrets.HIDDEN}", text)
    return text
