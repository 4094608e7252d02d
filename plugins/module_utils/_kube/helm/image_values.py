"""Find the images in a chart's values by their shape, to move them or to give them a pull secret.

No component is named here, so one that a new release adds is covered too.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._registry import mirrors
from ..api.libraries import yaml
from .chart import Values, layered, parse_manifests

Move = Callable[[str], str]
# Given a mapping, the key that holds it and the manifest that it is part of, the entries to set in it.
Edit = Callable[[Values, str, "Values | None"], Values]

SECRETS = "imagePullSecrets"
OPAQUE_KINDS = ("ConfigMap", "Secret")
MANIFEST_AS_TEXT = re.compile(r"""(?s)(?=.*\bapiVersion["']?\s*:)(?=.*\bkind["']?\s*:)""")
# A bare `image: driver` is left out, as its repository is on another line.
IMAGE_IN_TEMPLATE = re.compile(r"""(\b(?:repository["']?: +["']?|image["']?: +["']?(?=[\w.-]+[/:@])))(\w[\w.:/@-]*)""")


def with_mirrors(defaults: Values, given: Values, prefixes: dict[str, str]) -> Values:
    """The given values, and those that move every image."""
    return _moved(defaults, given, lambda ref: mirrors.rewrite(ref, prefixes))


def hosts(defaults: Values, given: Values) -> set[str]:
    """The registries that the values name, for disabled components too."""
    found = set()

    def note(ref: str) -> str:
        found.add(mirrors.host_of(ref))
        return ref

    _moved(defaults, given, note)
    return found


def with_pull_secret(defaults: Values, given: Values, name: str) -> Values:
    """The given values, and those that add the Secret to every component."""
    shared = layered(defaults, given).get("global")
    return _edited(defaults, given, partial(_secret_entries, name=name, shared=shared), lambda text: text)


def _moved(defaults: Values, given: Values, move: Move) -> Values:
    def move_unless_computed(ref: str) -> str:
        return ref if ref.startswith("{{") else move(ref)

    return _edited(
        defaults,
        given,
        lambda section, key, _manifest: _image_entries(section, key, move_unless_computed),
        lambda text: IMAGE_IN_TEMPLATE.sub(lambda found: found[1] + _moved_prefix(found[2], move), text),
    )


def _moved_prefix(prefix: str, move: Move) -> str:
    """A template may add the rest of the name, so a bare host is still a host."""
    is_host = "/" not in prefix and mirrors.host_of(f"{prefix}/x") == prefix and not re.match(r"[\w-]+:", prefix)
    return move(f"{prefix}/x").removesuffix("/x") if is_host else move(prefix)


def _text(section: Values, key: str) -> str:
    return value if isinstance(value := section.get(key), str) else ""


def _image_entries(section: Values, key: str, move: Move) -> Values:
    for start, end in (("repository", "image"), *([("registry", "repository")] if key == "image" else [])):
        if _text(section, start) and (name := _text(section, end)):
            moved = move(f"{section[start]}/{name}")
            head, tail = (moved[: -len(name) - 1], name) if moved.endswith(f"/{name}") else moved.rpartition("/")[::2]
            return {start: head, end: tail}
    for field, is_reference in (
        # Beside an empty repository, a bare name is a placeholder.
        ("image", "repository" not in section or re.search("[/:]", _text(section, "image"))),
        ("repository", key == "image"),
        ("url", key == "artifacts"),
        ("value", _text(section, "name").endswith("_IMAGE") and re.search("[/:]", _text(section, "value"))),
    ):
        if is_reference and _text(section, field):
            return {field: move(section[field])}
    return {}


def _secret_entries(section: Values, key: str, manifest: Values | None, name: str, shared: Any) -> Values:
    own = section.get(SECRETS) or []
    if key == "artifacts" and _text(section, "url"):
        # The Kata manager pulls these itself, and takes one Secret.
        return {"pullSecret": section.get("pullSecret") or name}
    if manifest:
        is_operand = _text(manifest, "apiVersion").startswith("nvidia.com/") and "image" in section
        is_pod = isinstance(section.get("containers"), list)
    else:
        is_operand = {"repository", "image"} <= section.keys() or {"imagePullPolicy", SECRETS} <= section.keys()
        is_pod = key != "global" and (SECRETS in section or isinstance(section.get("image"), dict))
        if is_pod and not is_operand:
            # NFD falls back to the global list only while its own is empty.
            scopes = (scope for scope in (shared, section.get("global")) if isinstance(scope, dict))
            own = own or next((scope[SECRETS] for scope in scopes if scope.get(SECRETS)), [])
    # The operator's resources take names; pods, and charts that follow Helm's conventions, take references.
    entry = name if is_operand else {"name": name}
    if (is_operand or is_pod) and isinstance(own, list) and entry not in own:
        return {SECRETS: [*own, entry]}
    return {}


def _edited(defaults: Values, given: Values, edit: Edit, edit_template: Move) -> Values:
    def visit(value: Any, key: str, manifest: Values | None) -> Any:
        if isinstance(value, list):
            return [
                visit_text(item) if isinstance(item, str) and not manifest else visit(item, key, manifest)
                for item in value
            ]
        if not isinstance(value, dict):
            return value
        if "apiVersion" in value and "kind" in value:
            if value["kind"] in OPAQUE_KINDS:
                return value
            manifest = value
        visited = {name: visit(item, name, manifest) for name, item in value.items()}
        return visited | edit(visited, key, manifest)

    def visit_text(text: str) -> str:
        """The chart also takes extra objects as text, which it runs as a template."""
        if not MANIFEST_AS_TEXT.match(text):
            return text
        if "{{" in text:
            return edit_template(text)
        try:
            before = parse_manifests(text)
        except yaml.YAMLError:
            # Helm will say what is wrong with it.
            return text
        after = visit(before, "", None)
        return text if after == before else str(yaml.safe_dump_all(after, sort_keys=False))

    effective = layered(defaults, given)
    return layered(given, _changed(effective, visit(effective, "", None)))


def _changed(before: Values, after: Values) -> Values:
    """Helm merges mappings and replaces everything else, so a list is given whole."""
    return {
        key: _changed(before[key], value) if isinstance(before.get(key), dict) and isinstance(value, dict) else value
        for key, value in after.items()
        if before.get(key) != value
    }
