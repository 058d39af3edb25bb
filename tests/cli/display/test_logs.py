import logging

import pytest

from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.runtime.logs import Log


@pytest.fixture(autouse=True)
def restored_logger(monkeypatch):
    logger = logging.getLogger("chaser_trio")
    monkeypatch.setattr(logger, "propagate", logger.propagate)
    level = logger.level
    yield
    logger.setLevel(level)


def test_a_server_shows_an_error_once_for_each_job_and_names_the_job(capsys):
    with logging_to_stderr(name_jobs=True):
        for job in "aab":
            Log(crawl=job).error("callback error", exc_info=KeyError("price"))
    assert [line for line in capsys.readouterr().err.splitlines() if line[0] != " "] == [
        "error: callback error (job=a)",
        "error: callback error (job=b)",
        "error: callback error (job=a): that KeyError was raised 1 more time",
    ]
