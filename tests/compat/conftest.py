import pytest
from lab import cluster, hosts, rbac, sandbox
from support import ansible_runs, released


def pytest_configure():
    if not sandbox.is_inside():
        pytest.exit("These tests run inside the lab's sandbox: make test-compat", returncode=2)


@pytest.fixture(scope="session")
def released_tree():
    folder = released.unpack()
    with pytest.MonkeyPatch.context() as patch:
        # Both releases get the inventory that was written for 1.0.
        patch.setattr(ansible_runs, "GROUP_VARS", folder / "inventories/lab/group_vars")
        yield folder


@pytest.fixture(scope="session")
def api(released_tree):
    """A control plane whose accounts have only the rights that 1.0 shipped."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rbac, "FOLDER", released_tree / "awx/rbac")
        cluster.start()
    yield cluster.api()
    hosts.stop_all()
    cluster.stop()
