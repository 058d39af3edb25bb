from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """The default `files_dir`, in a working folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    return Path("files")
