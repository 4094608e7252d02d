import pytest
from lab import sandbox
from support import ansible_runs

from vm import guest


def pytest_configure():
    if not sandbox.is_inside():
        pytest.exit("These tests run inside the lab's sandbox: make test-vm", returncode=2)
    ansible_runs.PLAYBOOK_TIMEOUT = 3600


@pytest.fixture(scope="module")
def vm():
    """One guest for all tests, as a node goes through the roles in turn."""
    booted = guest.boot()
    yield booted
    guest.stop(booted)
