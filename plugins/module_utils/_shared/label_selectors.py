"""Kubernetes label selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/)?{_NAME}"
LABEL_VALUE = re.compile(_NAME, re.ASCII)
_FORMS = {
    "Exists": rf"({_KEY})()",
    "DoesNotExist": rf"!\s*({_KEY})()",
    "In": rf"({_KEY})(?:\s*==?\s*({_NAME}|)|\s+in\s*\((\s*{_NAME}\s*(?:,\s*{_NAME}\s*)*)\))",
    "NotIn": rf"({_KEY})(?:\s*!=\s*({_NAME}|)|\s+notin\s*\((\s*{_NAME}\s*(?:,\s*{_NAME}\s*)*)\))",
}


def parse(text: str) -> dict[str, Any]:
    """From the form of `kubectl get -l`. Raises ValueError with the term that is wrong."""
    return {"matchExpressions": [_term(term.strip()) for term in re.split(r",(?![^()]*\))", text)]}


def _term(term: str) -> dict[str, Any]:
    for operator, form in _FORMS.items():
        if found := re.fullmatch(form, term, re.ASCII):
            values = "".join(filter(None, found.groups()[1:])).split(",")
            return {"key": found[1], "operator": operator, "values": [value.strip() for value in values]}
    raise ValueError(term)


def matches(selector: Mapping[str, Any] | None, labels: Mapping[str, str]) -> bool:
    """No selector matches nothing, and an empty one everything."""

    def holds(term: Mapping[str, Any]) -> bool:
        has_values = term["operator"] in ("In", "NotIn")
        is_in = labels.get(term["key"]) in term["values"] if has_values else term["key"] in labels
        return is_in == (term["operator"] in ("In", "Exists"))

    if selector is None:
        return False
    exact = all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
    return exact and all(map(holds, selector.get("matchExpressions", [])))
