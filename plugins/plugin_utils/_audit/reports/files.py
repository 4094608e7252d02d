"""Every report of an audit."""

from __future__ import annotations

import json
import re
from typing import Any

from ..document import Audit
from .as_csv import as_csv
from .as_html import as_html
from .as_metrics import as_metrics

# Control characters but tab and line feed, those that reorder the text around them, and what UTF-8 cannot encode.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def files(audit: Audit) -> dict[str, str]:
    """The text of each file, by its name. Only JSON can escape every character, so only it keeps them all."""
    shown: Audit = _printable(audit)
    return {
        "audit.json": json.dumps(audit, indent=2) + "\n",
        "audit.csv": as_csv(shown),
        "audit.prom": as_metrics(shown),
        "audit.html": as_html(shown),
    }


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        # str() also drops any mark that would pass the text as safe HTML.
        return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(value))
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    return [_printable(item) for item in value] if isinstance(value, list) else value
