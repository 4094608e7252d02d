import pytest
from lab import sandbox

from . import folder


def pytest_configure():
    if problem := folder.problem():
        pytest.exit(problem, returncode=2)
    if not sandbox.is_inside():
        pytest.exit("These tests run inside the lab's sandbox: make test-real GPU_LAB_NVIDIA=folder", returncode=2)
