import sys
import tempfile

import pytest

from tests.net.browser.processes import Processes
from tests.net.browser.site import serving


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture
def other():
    with serving() as site:
        yield site


@pytest.fixture
def processes(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("processes are found through /proc")
    # Not tmp_path: Chromium puts a socket here, and the path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Processes(folder)
