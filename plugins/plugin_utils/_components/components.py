"""Every cluster component."""

from __future__ import annotations

from graphlib import TopologicalSorter

from .._settings.settings import Settings
from .component import ClusterComponent
from .gpu import Gpu
from .release_spec import Release

COMPONENTS: list[ClusterComponent] = [Gpu()]


def in_order() -> list[ClusterComponent]:
    by_name = {component.name: component for component in COMPONENTS}
    return [
        by_name[name] for name in TopologicalSorter({name: it.after for name, it in by_name.items()}).static_order()
    ]


def further_releases(settings: Settings) -> list[Release]:
    """All but the GPU release, in the order in which they are removed."""
    further = (component for component in reversed(in_order()) if component.name != Gpu.name)
    return [release for component in further for release in component.releases(settings)]
