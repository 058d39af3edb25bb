"""Whether a worker may join a job, by what the server says of itself and of that job."""

import json
from collections.abc import Mapping

from chaser_trio.config import CrawlConfig
from chaser_trio.errors import StateError
from chaser_trio.state.redis.connection import LEASE_SECONDS
from chaser_trio.state.redis.forms import (
    Answer,
)
from chaser_trio.state.redis.server import FORMAT, Server
from chaser_trio.state.store import (
    check_callback,
    check_trappers,
)


def check_job(config: CrawlConfig, server: Server, survey: Answer) -> None:
    """Raises `StateError` if the crawl would be unsafe there, or is not this worker's."""
    where = _name(config, server)
    if survey["eviction"].startswith("allkeys"):  # the others spare keys that never expire
        raise StateError(
            f"{server.name} has maxmemory-policy {survey['eviction']}, which could drop part "
            "of the crawl; set it to noeviction"
        )
    found = server.check_format(survey["meta"])
    if found < FORMAT and survey["workers"]:
        raise StateError(
            f"{where} has workers of an older version, which cannot share it with this "
            f"one; stop them first. One that was killed counts for {LEASE_SECONDS} s more"
        )
    check_job_trappers(config, server, survey["meta"])
    for state, _, callbacks in (each.partition(" ") for each in survey["callbacks"]):
        if state == "pending" or config.settings.retry_failed:
            trapper, *names = json.loads(callbacks)
            for name in names:
                check_callback(config, trapper, name, where)


def check_job_trappers(config: CrawlConfig, server: Server, meta: Mapping[str, str]) -> None:
    """Raises `StateError` if other trappers began the job."""
    if "trappers" in meta:
        check_trappers(config, json.loads(meta["trappers"]), _name(config, server))


def _name(config: CrawlConfig, server: Server) -> str:
    return f"the job {config.name!r} in {server.name}"
