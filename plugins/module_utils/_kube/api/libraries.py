"""Third-party libraries, imported so that a missing one is a message and not a traceback."""

from __future__ import annotations

import logging
import sys
from typing import Any

from .errors import ClusterError

try:
    import jmespath
    import urllib3
    import yaml
except ImportError as error:
    MISSING: str | None = error.name
    jmespath = urllib3 = yaml = None  # type: ignore[assignment]
else:
    MISSING = None

__all__ = ["jmespath", "kubernetes", "require", "urllib3", "yaml"]


def require() -> None:
    if MISSING:
        raise _missing(MISSING)


def kubernetes() -> Any:
    """On demand: importing it takes longer than rendering a chart, which needs no cluster."""
    try:
        import kubernetes as package
    except ImportError as error:
        raise _missing(error.name) from error
    logging.getLogger().addFilter(_is_not_about_credentials)
    return package


def _is_not_about_credentials(record: logging.LogRecord) -> bool:
    """The client logs all that a failed credential plugin has printed, which can hold secrets."""
    return record.module != "kube_config"


def _missing(name: str | None) -> ClusterError:
    message = f"The Python package {name} is not installed for {sys.executable}."
    return ClusterError("library_missing", message, "Install the collection's requirements.txt there with pip.")
