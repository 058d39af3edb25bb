"""The live feed. Each client reads items from disk at its own pace, so no crawl waits for it."""

from contextlib import suppress

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from chaser_trio.api.items import MAX_PAGE_ITEMS
from chaser_trio.api.job import ENDED, Job
from chaser_trio.api.view import view_of
from chaser_trio.runtime.tasks import nursery, off_loop

SECONDS_BETWEEN_MESSAGES = 0.5
JOB_OVER, SERVER_STOPPING = 1000, 1001


async def feed(socket: WebSocket, job: Job, offset: int, stopping: anyio.Event) -> None:
    """Send the job's view and its latest pass's items from `offset`, which may be negative."""
    await socket.accept()
    offset = max(job.items.total + offset, 0) if offset < 0 else offset

    async def stop_on_disconnect() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        group.cancel_scope.cancel()

    async with nursery() as group:
        group.start_soon(stop_on_disconnect)
        with suppress(WebSocketDisconnect):
            await socket.close(await _send_until_over(socket, job, offset, stopping))
        group.cancel_scope.cancel()


async def _send_until_over(socket: WebSocket, job: Job, offset: int, stopping: anyio.Event) -> int:
    while not stopping.is_set():
        view = view_of(job)
        try:
            lines = await off_loop(
                job.items.read, offset, min(MAX_PAGE_ITEMS, view.latest_total - offset)
            )
        except FileNotFoundError:  # the job was removed
            return JOB_OVER
        # The lines are JSON already, and go into the message unparsed.
        head, items = view.model_dump_json().removesuffix("}"), b",".join(lines).decode()
        await socket.send_text(f'{head},"offset":{offset},"items":[{items}]}}')
        offset += len(lines)
        if offset >= view.latest_total:
            if view.status in ENDED:
                return JOB_OVER
            with anyio.move_on_after(SECONDS_BETWEEN_MESSAGES):
                await stopping.wait()
    return SERVER_STOPPING
