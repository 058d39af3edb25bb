import pytest

from tests.pipeline.driver import Frontier, execute
from tests.support.postgres import postgres


@pytest.fixture
def frontier(tmp_path):
    return Frontier(tmp_path)


@pytest.fixture(scope="package")
def postgres_server():
    with postgres() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    execute(postgres_server, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return postgres_server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/items.db"
    return request.getfixturevalue("postgres_url")
