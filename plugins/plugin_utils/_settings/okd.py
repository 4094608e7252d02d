"""The gpu_okd_* variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .groups import Fault, Group, image_faults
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
CONTROL_PLANE_POOLS = ("master", "arbiter", "control-plane")


@dataclass(frozen=True)
class OkdSettings(Group):
    pool: str
    image: str | None
    push_image: str | None
    push_secret: str | None
    builder_image: str | None
    headers_repository: str | None
    fabric_manager: bool
    timeout: int

    def faults(self) -> Iterator[Fault]:
        for name, (pattern, form) in FORMS.items():
            if (value := getattr(self, name)) and not re.fullmatch(pattern, value, re.ASCII):
                said = "is not valid" if "@" in value else f"is {value!r}"
                yield f"gpu_okd_{name} {said}", f"It must be {form}."
        yield from image_faults("gpu_okd_image", self.image)
        yield from image_faults("gpu_okd_builder_image", self.builder_image)
        if self.pool in CONTROL_PLANE_POOLS:
            yield f"gpu_okd_pool is {self.pool}", "Name a pool for workers. Control-plane nodes use master anyway."
        if self.image and (self.push_image or self.push_secret):
            others = "gpu_okd_push_image and gpu_okd_push_secret"
            yield f"gpu_okd_image names a finished image, and {others} are for a build", "Set only one kind."
