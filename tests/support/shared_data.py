"""Other projects' files, which may lie beside the checkout and are never part of it."""

import pytest
from lab.paths import PROJECT


def shared(path):
    found = PROJECT.parent / "shared/data" / path
    if not found.exists():
        pytest.skip(f"../shared/data/{path} is not beside this checkout")
    return found
