import pytest

from tests.api import service as support


@pytest.fixture(scope="package")
def site():
    with support.site() as site:
        yield site


@pytest.fixture(scope="package")
def shared_service(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with support.serving(data, "--allow-private", "--max-jobs", 2) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """A server with two slots and no job."""
    yield shared_service
    for job in shared_service.get("/crawls").json():
        shared_service.delete(f"/crawls/{job['id']}?remove=true").raise_for_status()
