"""`Task.cancel()` does not wait for a thread, as a cancel scope does."""

import asyncio
import threading
import time

from chaser_trio.state.sqlite.store import SqliteStore
from tests.support.redis import config_for


def test_a_state_is_not_closed_under_a_running_query(tmp_path):
    store, started, answers = SqliteStore(config_for("job"), tmp_path / "s"), threading.Event(), []

    def query():
        started.set()
        time.sleep(0.05)
        answers.append(store._tables.meta()["crawl"])

    async def run():
        async with store.open(lambda: None) as saved:
            asking = asyncio.create_task(store._db.ask(query))
            await asyncio.to_thread(started.wait)
            asking.cancel()
            await asyncio.wait([asking])
        return saved.crawl_id

    assert [asyncio.run(run())] == answers
