"""containerd's files can hold registry passwords. They are swapped for placeholders before the text leaves the node."""

import re
from typing import Dict, Match, Tuple

STRING = r"""(?:"{3}[\s\S]*?"{3,5}|'{3}[\s\S]*?'{3,5}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
SECRET_KEY = r"""\b(?:[\w-]*(?:password|token|secret|authorization|api-?key)[\w-]*|auth)["']?[ \t]*=[ \t]*"""
SECRET = re.compile(
    rf"""({SECRET_KEY})({STRING}|\[(?:\s|,|{STRING})*\])|(://)([^/\s"']+)(?=@)""",
    re.IGNORECASE,
)
PLACEHOLDER = re.compile(r'"<hidden value \d+>"|<hidden login \d+>')


def hide(text: str) -> Tuple[str, Dict[str, str]]:
    secrets: Dict[str, str] = {}

    def swap(match: Match[str]) -> str:
        placeholder = ('"<hidden value {}>"' if match.group(1) else "<hidden login {}>").format(len(secrets) + 1)
        secrets[placeholder] = match.group(2) or match.group(4)
        return (match.group(1) or match.group(3)) + placeholder

    return SECRET.sub(swap, text), secrets


def restore(text: str, secrets: Dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: secrets.get(match.group(), match.group()), text)
