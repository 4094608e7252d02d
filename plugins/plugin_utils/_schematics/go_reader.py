"""Read YAML without deciding what its bare words are: in Go, that depends on the field that they land in."""

from __future__ import annotations

from typing import Any

import yaml
from yaml.composer import Composer
from yaml.resolver import BaseResolver

MAX_DEPTH = 50
MAX_VALUES = 100_000
STANDARD_TAG = "tag:yaml.org,2002:"
UNTAGGED = "?"


class Unreadable(ValueError):
    """Its text never quotes the document, which may hold a machine's secrets."""


class Bare(str):
    """A scalar without quotes."""

    __slots__ = ()


# Go's scanner is a port of libyaml. PyYAML's own is stricter, as about tabs.
_Loader: Any = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class _Composer(Composer, BaseResolver):
    """In Python, since libyaml's composer crashes on deep nesting."""

    def __init__(self, text: str) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser = _Loader(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event

    def resolve(self, *_node: Any, **_named: Any) -> str:
        return UNTAGGED

    def documents(self) -> list[yaml.Node]:
        found: list[Any] = []
        while self.check_node():
            found.append(self.get_node())
        return [node for node in found if node.value != ""]


def load(text: str) -> Any:
    try:
        documents = _Composer(text).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(f"is not valid YAML on line {line}") from None
    except (yaml.YAMLError, OverflowError, ValueError):
        raise Unreadable("has a character that YAML forbids") from None
    except RecursionError:
        raise Unreadable(f"is nested deeper than {MAX_DEPTH} levels") from None
    if len(documents) > 1:
        raise Unreadable("has several YAML documents, of which the Image Factory would read only the first")
    return _Builder().build(documents[0], 0) if documents else None


class _Builder:
    def __init__(self) -> None:
        self.values = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise Unreadable(f"is nested deeper than {MAX_DEPTH} levels, or expands past {MAX_VALUES:,} values")
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        return self.mapping(node, depth + 1)

    def mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: list[Any] = []
        for key_node, value_node in node.value:
            key, value = self.build(key_node, depth), self.build(value_node, depth)
            where = f"on line {key_node.start_mark.line + 1}"
            if not isinstance(key, str):
                raise Unreadable(f"has a key that is not text, as in an unfilled template, {where}")
            if key in own:
                raise Unreadable(f"repeats a key {where}")
            if isinstance(key, Bare) and key == "<<":
                inherited += value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in inherited):
                    raise Unreadable(f"merges something that is not a mapping {where}")
            else:
                own[key] = value
        for source in inherited:
            own.update({key: value for key, value in source.items() if key not in own})
        return own


def _scalar(node: yaml.ScalarNode) -> str:
    tag = node.tag.removeprefix(STANDARD_TAG)
    if tag not in (UNTAGGED, "str", "int", "float", "bool", "null", "timestamp"):
        raise Unreadable(f"has a YAML tag that is not supported on line {node.start_mark.line + 1}")
    is_text = tag == "str" or (tag == UNTAGGED and node.style)
    return str(node.value) if is_text else Bare(node.value)
