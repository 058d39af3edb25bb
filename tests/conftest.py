import os

import pytest

from tests.support.machine import ROOT
from tests.support.redis import RedisServer


@pytest.fixture(params=["trio", "asyncio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(params=["builtin", "httpx"])
def http_client(request, monkeypatch):
    """Each client in turn: for an `Engine`, a command, and `transport_for`."""
    monkeypatch.setenv("CHASER_HTTP_CLIENT", request.param)
    return request.param


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    """The settings for a state of each kind."""
    if request.param == "sqlite":
        return {"frontier_db": tmp_path / "state"}
    return {"frontier_db": request.getfixturevalue("redis").url, "job_name": tmp_path.name}


@pytest.fixture
def short_leases(tmp_path_factory, monkeypatch):
    """In the processes that a test starts, a dead Redis worker is missed after three seconds."""
    folder = tmp_path_factory.mktemp("start-up")
    source = "from chaser_trio.state.redis import connection\nconnection.LEASE_SECONDS = 3\n"
    (folder / "sitecustomize.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{ROOT}", prepend=os.pathsep)
