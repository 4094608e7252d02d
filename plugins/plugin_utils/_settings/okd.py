"""The gpu_okd_* variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._shared import reference
from .._model.findings import Blocked, Finding
from .values import REPOSITORY

# The MachineOSConfig's CRD takes longer paths in its spec than in its status, where such a build could never end.
PUSH_IMAGE = r"([a-zA-Z0-9-]+\.)+[a-zA-Z0-9-]+(:[0-9]{2,5})?/([a-z0-9_-]{1,61}/)?[a-z0-9_.-]+(:[\w.-]+)?"
FORMS = {
    # Builds are named after the pool, with 39 characters more, and such a name must fit a label.
    "pool": (r"[a-z0-9]([-a-z0-9]{0,22}[a-z0-9])?", "at most 24 lower-case letters, digits and hyphens"),
    "push_image": (PUSH_IMAGE, "registry.example[:port]/[namespace/]name[:tag]"),
    "push_secret": (r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", "the name of a Secret"),
    "headers_repository": (f"(?=http){REPOSITORY}", "an http or https URL without credentials"),
}
CONTROL_PLANE_POOLS = ("master", "arbiter")


@dataclass(frozen=True)
class OkdSettings:
    """Each field is the variable of that name with gpu_okd_ in front."""

    pool: str
    image: str | None
    push_image: str | None
    push_secret: str | None
    builder_image: str | None
    headers_repository: str | None
    fabric_manager: bool
    timeout: int

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> OkdSettings:
        """The values have their spec's types. Raises Blocked."""
        if faults := [Finding("bad_setting", message, fix) for message, fix in _faults(values)]:
            raise Blocked(*faults)
        return cls(**values)


def _faults(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, (pattern, form) in FORMS.items():
        if values[name] and not re.fullmatch(pattern, values[name], re.ASCII):
            said = "is not valid" if "@" in values[name] else f"is {values[name]!r}"
            yield f"gpu_okd_{name} {said}.", f"It must be {form}."
    for name in ("image", "builder_image"):
        try:
            if values[name]:
                reference.parse(values[name])
        except reference.Malformed as error:
            yield f"gpu_okd_{name} is not an image reference, because {error}.", "Correct it."
    if values["pool"] in (*CONTROL_PLANE_POOLS, "control-plane"):
        yield f"gpu_okd_pool is {values['pool']}.", "Name a pool for workers. Control-plane nodes use master anyway."
    if values["image"] and (values["push_image"] or values["push_secret"]):
        message = (
            "gpu_okd_image names a finished image, and gpu_okd_push_image and gpu_okd_push_secret are for a build."
        )
        yield message, "Set only one kind."
