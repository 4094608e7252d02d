import pytest
from lab import repositories, sandbox

from images import buildah


def pytest_configure():
    if not sandbox.is_inside():
        pytest.exit("These tests run inside the lab's sandbox: make test-images", returncode=2)


@pytest.fixture(scope="session", autouse=True)
def system():
    repositories.start()
    buildah.import_system()
