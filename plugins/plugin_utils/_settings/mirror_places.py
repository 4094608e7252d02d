"""Where a site's registry holds each locked image and chart. A lock file's format fixes these names."""

from __future__ import annotations

import re

from ...module_utils._registry import mirrors
from ...module_utils._shared import reference
from .._model.lock_file import Chart, Lock


def _under(registry: str, name: str) -> str:
    """The host stays in the path, so that two registries' images cannot collide."""
    host, slash, path = name.partition("/")
    return f"{registry}/{re.sub(r'[^a-z0-9.]+', '-', mirrors.host_of(f'{host}/x')).strip('-')}{slash}{path}"


def rules(lock: Lock, registry: str) -> dict[str, str]:
    """The gpu_registry_mirrors that lead from any name of an image, also through the export's own, to the site."""
    hosts = [mirrors.host_of(image.ref) for image in lock.images]
    direct = {name: name for name in [*hosts, *lock.registry_mirrors.values()]}
    return {prefix: _under(registry, name) for prefix, name in (direct | lock.registry_mirrors).items()}


def pulled_as(ref: str, registry: str) -> str:
    return _under(registry, str(reference.parse(ref)))


def of_image(ref: str, registry: str) -> str:
    """Always with a tag, because registries delete what has none."""
    image = reference.parse(ref)
    tag = f"locked-{image.digest.partition(':')[2][:64]}" if image.digest else image.pulled_as
    return f"{_under(registry, image.name)}:{tag}"


def chart_source(chart: Chart, registry: str) -> str:
    return f"oci://{registry}/charts/{chart.name}"


def of_chart(chart: Chart, registry: str) -> str:
    """A tag cannot hold a plus, and this is how Helm writes one."""
    return f"{registry}/charts/{chart.name}:{chart.version.replace('+', '_')}"
