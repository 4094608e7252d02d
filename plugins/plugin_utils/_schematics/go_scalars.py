"""How go.yaml.in/yaml/v4, the Image Factory's library, reads a scalar without quotes, and writes numbers and times."""

from __future__ import annotations

import math
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

Scalar = str | bool | int | float | date | None

WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
    "-0": -0.0,
}
# YAML 1.1's: text to this library, except in a field that is a boolean.
OLD_BOOLEANS = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
}
SIGNED = range(-(1 << 63), 1 << 63)
UNSIGNED = range(1 << 64)
INTEGER = re.compile(r"(?i)[-+]?(?:0x[0-9a-f]+|0b[01]+|0o[0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
FRACTION = re.compile(r"\.[0-9](_?[0-9])*([eE][-+]?[0-9](_?[0-9])*)?")
TIMESTAMP = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:(?:(?P<zoned>[Tt])| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](?P<fraction>\d+))?"
    r"(?(zoned)(?:Z|(?P<sign>[-+])(?P<hours>[01]\d|2[0-3]):(?P<minutes>[0-5]\d))))?",
    re.ASCII,
)


def resolve(text: str) -> Scalar:
    if text in WORDS:
        return WORDS[text]
    if text[0] == ".":
        return _finite(text) if FRACTION.fullmatch(text) else text
    if text[0] not in "+-0123456789":
        return text
    if moment := _timestamp(text):
        return moment
    digits = text.replace("_", "")
    if match := INTEGER.fullmatch(digits):
        number = int(digits, 8 if match["octal"] else 0)
        if number in SIGNED or (number in UNSIGNED and digits[0] != "+"):
            return number
    return _finite(text) if FLOAT.fullmatch(digits) else text


def _finite(text: str) -> float | str:
    number = float(text.replace("_", ""))
    return number if math.isfinite(number) else text


def _timestamp(text: str) -> datetime | None:
    """To the microsecond, where Go keeps nanoseconds."""
    match = TIMESTAMP.fullmatch(text)
    if not match:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3, 5, 6, 7))
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    zone = timezone(-offset if match["sign"] == "-" else offset)
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None


def spell(value: bool | float | date | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, date):
        return _rfc3339(value)
    return str(value).lower() if isinstance(value, int) else _shortest(value)


def _rfc3339(day: date) -> str:
    if not isinstance(day, datetime):
        return f"{day.isoformat()}T00:00:00Z"
    clock = day.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").removesuffix(".")
    return clock + (day.isoformat()[-6:] if day.utcoffset() else "Z")


def _shortest(number: float) -> str:
    """As strconv.FormatFloat(number, 'g', -1, 64)."""
    if not math.isfinite(number):
        return repr(number).replace("inf", ".inf").replace("nan", ".nan")
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exact.adjusted()):f}e{exact.adjusted():+03d}"
