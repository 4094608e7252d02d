"""Third-party libraries, imported so that a missing one is a message and not a traceback."""

from __future__ import annotations

import sys

from .errors import ClusterError

try:
    import jmespath
    import kubernetes
    import urllib3
    import yaml
except ImportError as error:
    MISSING: str | None = error.name
    jmespath = kubernetes = urllib3 = yaml = None  # type: ignore[assignment]
else:
    MISSING = None

__all__ = ["jmespath", "kubernetes", "require", "urllib3", "yaml"]


def require() -> None:
    if MISSING:
        raise ClusterError(
            "library_missing",
            f"The Python package {MISSING} is not installed for {sys.executable}.",
            "Install the collection's requirements.txt there with pip.",
        )
