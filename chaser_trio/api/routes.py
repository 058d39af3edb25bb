"""The routes under /crawls."""

from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Response, WebSocket
from fastapi.responses import StreamingResponse

from chaser_trio.api import downloads, failures
from chaser_trio.api.items import MAX_PAGE_ITEMS, ItemLog
from chaser_trio.api.jobs import Jobs, NoSuchJob
from chaser_trio.api.live import feed
from chaser_trio.api.models import (
    CrawlRequest,
    FailurePage,
    FailureView,
    ItemPage,
    JobView,
    Problem,
)
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.sqlite.outcomes import Unfetched

Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE_ITEMS)]


def _problems(*statuses: int) -> dict[int | str, dict[str, type[Problem]]]:
    return {status: {"model": Problem} for status in statuses}


def job_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/crawls")

    @router.post("", status_code=201, responses=_problems(400))
    async def start(request: CrawlRequest, response: Response) -> JobView:
        job = await jobs.call(jobs.submit, request)
        response.headers["Location"] = f"/crawls/{job.id}"
        return job.view()

    @router.get("")
    async def list_newest_first(offset: Offset = 0, limit: Limit = 100) -> list[JobView]:
        return [job.view() for job in jobs.newest_first()[offset : offset + limit]]

    @router.get("/{id}", responses=_problems(404))
    async def show(id: str) -> JobView:
        return jobs.get(id).view()

    @router.delete("/{id}", responses=_problems(404))
    async def cancel(id: str, remove: bool = False) -> JobView:
        """Cancel the job and keep its items. With `remove`, delete the job and its items."""
        job = jobs.get(id)
        await jobs.call(jobs.remove if remove else jobs.cancel, job)
        return job.view()

    @router.post("/{id}/pause", responses=_problems(404, 409))
    async def pause(id: str) -> JobView:
        await jobs.call(jobs.pause, job := jobs.get(id))
        return job.view()

    @router.post("/{id}/resume", responses=_problems(404, 409))
    async def resume(id: str) -> JobView:
        """Queue a paused or failed job again."""
        await jobs.call(jobs.resume, job := jobs.get(id))
        return job.view()

    @router.post("/{id}/retry", responses=_problems(404, 409))
    async def retry(id: str) -> JobView:
        """Queue a finished job again, to try its failed URLs once more."""
        await jobs.call(jobs.retry, job := jobs.get(id))
        return job.view()

    @router.post("/{id}/rerun", responses=_problems(404, 409))
    async def rerun(id: str) -> JobView:
        """Queue a finished job again, for a new pass. Its items take the place of the last's."""
        await jobs.call(jobs.rerun, job := jobs.get(id))
        return job.view()

    @router.post("/{id}/accept", responses=_problems(404, 409))
    async def accept(id: str) -> JobView:
        """Release the changes of a suspect pass."""
        await jobs.call(jobs.accept, job := jobs.get(id))
        return job.view()

    return router


def item_routes(jobs: Jobs, stopping: anyio.Event) -> APIRouter:
    router = APIRouter(prefix="/crawls/{id}", responses=_problems(404))

    @router.get("/items", response_model=ItemPage)
    async def items(id: str, offset: Offset = 0, limit: Limit = 100) -> Response:
        return await _page(jobs.get(id).items, offset, limit)

    @router.get("/changes", response_model=ItemPage)
    async def changes(id: str, offset: Offset = 0, limit: Limit = 100) -> Response:
        """The items that are new, changed or gone since the pass before."""
        return await _page(jobs.get(id).changes, offset, limit)

    @router.get("/failures")
    async def failed_urls(
        id: str,
        outcome: Unfetched = "failed",
        reason: str | None = None,
        offset: Offset = 0,
        limit: Limit = 100,
    ) -> FailurePage:
        """The URLs that failed, or those that were skipped, each with the page that led to it."""
        return await off_loop(failures.page, jobs.get(id).state, outcome, reason, offset, limit)

    @router.websocket("/live")
    async def live(socket: WebSocket, id: str, offset: int = 0) -> None:
        await feed(socket, jobs.get(id), offset, stopping)

    return router


def download_routes(jobs: Jobs, ending: str) -> APIRouter:
    router = APIRouter(
        prefix="/crawls/{id}", responses=_problems(404), default_response_class=StreamingResponse
    )
    as_file = downloads.FORMATS[ending]

    @router.get(f"/items.{ending}")
    async def download_items(id: str) -> Response:
        log = jobs.get(id).items
        return await off_loop(as_file, partial(log.chunks, log.total), f"{id}.{ending}", ())

    @router.get(f"/changes.{ending}")
    async def download_changes(id: str) -> Response:
        log, name = jobs.get(id).changes, f"{id}-changes.{ending}"
        return await off_loop(as_file, partial(log.chunks, log.total), name, ())

    @router.get(f"/failures.{ending}")
    async def download_failures(
        id: str, outcome: Unfetched = "failed", reason: str | None = None
    ) -> Response:
        chunks = partial(failures.lines, jobs.get(id).state, outcome, reason)
        name, columns = f"{id}-{outcome}.{ending}", list(FailureView.model_fields)
        return await off_loop(as_file, chunks, name, columns)

    return router


async def _page(log: ItemLog, offset: int, limit: int) -> Response:
    try:
        lines = await off_loop(log.read, offset, limit)
    except FileNotFoundError:
        raise NoSuchJob("id: the items of this job have been removed") from None
    body = b'{"items":[%b],"total":%d}' % (b",".join(lines), log.total)
    return Response(body, media_type="application/json")
