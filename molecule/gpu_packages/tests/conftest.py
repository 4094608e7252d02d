import pytest


@pytest.fixture
def manager(host):
    return host.check_output("hostname").removeprefix("with-")
