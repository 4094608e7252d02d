"""Find the secrets that users put in chart values, so that reports, diffs and errors can leave them out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

HIDDEN = "********"
# Up to the last @, and without a scheme too, as proxies are often written.
PLAIN_LOGIN = r"(?<=://)[^/\s]+(?=@)|^[^/\s:]+:[^/\s]+(?=@(?!sha\d+:))"
# People forget to encode a password's slash. It ends before the next URL, and an image's digest is no host.
URL_LOGIN = r"(?<=://)(?=[^/\s:@]*[:@])(?:(?!://)[^\s\"])+(?=@(?!sha\d+:))"
BARE_LOGIN = r"^[^/\s:]+:(?!//|\d+/)\S+(?=@(?!sha\d+:))"
# In a URL's query, a command line or a configuration file. The group `name` stays.
PARAMETER = (
    r"(?P<name>(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|auth|sig)|token|secret|signature|credential"
    r"|(?:api|access|private|secret|license)[-_]?key|[?&]key)=|pass(?:word|wd|phrase): +)"
    r"(?!(?:true|false)(?![^\s&]))[^\s&]+"
)
# The chart also takes extra objects as text.
SECRET_AS_TEXT = re.compile(r"""kind["']?\s*:\s*["']?Secret\b""")
SECRET_FIELDS = ("data", "stringData")


class Rules(NamedTuple):
    """Patterns for a secret's key, for the name of its environment variable, and for one inside a text."""

    key: str
    variable: str
    inside: str
    # Never secrets, whatever their name. Hiding a switch would take it out of approval.
    switches: tuple[str, ...] = ()


# An approval from release 1.0 has digests of the values as these rules left them.
RULES_1_0 = Rules(
    r"(?i)(pass(word|wd|phrase)?|token|credentials?|(api|access|private|secret|license)[-_]?key)$",
    r"(?i)PASS(WORD|WD)|TOKEN|SECRET|CREDENTIAL|_KEY$",
    PLAIN_LOGIN,
)
RULES = Rules(
    rf"{RULES_1_0.key}|(pwd|client[-_]?secret|authorization|^auth)$",
    rf"{RULES_1_0.variable}|PASSPHRASE|(API|ACCESS)KEY|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|CREDS)$|_PWD?$",
    rf"(?i){URL_LOGIN}|{BARE_LOGIN}|{PLAIN_LOGIN}|{PARAMETER}",
    ("true", "false"),
)


def _holds_secret(parent: dict[str, Any], key: str, rules: Rules = RULES) -> bool:
    if parent.get("kind") == "Secret" and key in SECRET_FIELDS:
        return True
    if isinstance(parent[key], (dict, list, bool)) or str(parent[key]).lower() in rules.switches:
        return False
    if key == "value":
        return bool(re.search(rules.variable, str(parent.get("name", ""))))
    return bool(re.search(rules.key, str(key)))


def _name(found: re.Match[str]) -> str:
    return found.groupdict().get("name") or ""


def _is_wholly_secret(value: Any, by_place: bool) -> bool:
    return value not in ("", None) and (by_place or bool(SECRET_AS_TEXT.search(str(value))))


def hide(value: Any, is_secret: bool = False, rules: Rules = RULES) -> Any:
    """A copy without secrets."""
    if isinstance(value, dict):
        return {key: hide(item, is_secret or _holds_secret(value, key, rules), rules) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item, is_secret, rules) for item in value]
    if _is_wholly_secret(value, is_secret):
        return HIDDEN
    return re.sub(rules.inside, lambda found: _name(found) + HIDDEN, value) if isinstance(value, str) else value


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
        yield from (found[0].removeprefix(_name(found)) for found in re.finditer(RULES.inside, value))


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
