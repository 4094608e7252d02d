import pytest
from lab import cluster, hosts, sandbox


def pytest_configure():
    if not sandbox.is_inside():
        pytest.exit("These tests run inside the lab's sandbox: make integration ARGS='-k name'", returncode=2)


@pytest.fixture(scope="module")
def lab_hosts():
    """Starts hosts that last for the test module."""

    def start(*wanted, join=False):
        hosts.start(*wanted, join=join)
        return wanted

    yield start
    hosts.stop_all()


@pytest.fixture(scope="module")
def api():
    """A fresh control plane for the test module."""
    cluster.start()
    yield cluster.api()
    cluster.stop()
