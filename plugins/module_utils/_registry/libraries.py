"""urllib3, imported so that its absence is a message. Unlike requests, it reads no .netrc and adds no credentials."""

from __future__ import annotations

try:
    import urllib3
except ImportError:
    urllib3 = None  # type: ignore[assignment]

__all__ = ["urllib3"]
