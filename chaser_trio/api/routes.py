"""The routes under /crawls."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError

from chaser_trio.api import downloads, failures, passes
from chaser_trio.api.catalog import columns
from chaser_trio.api.items import MAX_PAGE_ITEMS, Rows
from chaser_trio.api.job import Job
from chaser_trio.api.jobs import Jobs, NoSuchJob
from chaser_trio.api.live import feed
from chaser_trio.api.models import (
    CrawlRequest,
    Examples,
    FailurePage,
    FailureView,
    ItemHistory,
    ItemPage,
    JobView,
    JsonObject,
    PassPage,
    Preview,
    PreviewRequest,
    Problem,
)
from chaser_trio.api.preview import pages_with_items
from chaser_trio.api.view import matches, view_of
from chaser_trio.pipeline.changes import CHANGE, PREVIOUS
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.sqlite.outcomes import Unfetched

Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE_ITEMS)]
PassNumber = Annotated[int | None, Query(alias="pass", ge=1, le=10**12)]
Search = Annotated[str, Query(max_length=500, description="Words that a job must have.")]

_EXAMPLES: TypeAdapter[dict[str, Examples]] = TypeAdapter(dict[str, Examples])


def _problems(*statuses: int) -> dict[int | str, dict[str, type[Problem]]]:
    return {status: {"model": Problem} for status in statuses}


def job_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/crawls")

    @router.post("", status_code=201, responses=_problems(400))
    async def start(request: CrawlRequest, response: Response) -> JobView:
        job = await jobs.call(jobs.submit, request)
        response.headers["Location"] = f"/crawls/{job.id}"
        return view_of(job)

    @router.get("")
    async def list_newest_first(
        response: Response, q: Search = "", offset: Offset = 0, limit: Limit = 100
    ) -> list[JobView]:
        """The header X-Total-Count says how many jobs match."""
        found = [job for job in jobs.newest_first() if not q or matches(job, q)]
        response.headers["X-Total-Count"] = str(len(found))
        return [view_of(job) for job in found[offset : offset + limit]]

    @router.get("/{id}", responses=_problems(404))
    async def show(id: str) -> JobView:
        return view_of(jobs.get(id))

    @router.patch("/{id}", responses=_problems(400, 404))
    async def edit(id: str, edits: JsonObject) -> JobView:
        """Change fields of the job's request, for its next pass. Null removes one."""
        with _validating_body():
            await jobs.call(jobs.edit, job := jobs.get(id), edits)
        return view_of(job)

    @router.delete("/{id}", responses=_problems(404))
    async def cancel(id: str, remove: bool = False) -> JobView:
        """Cancel the job and keep its items. With `remove`, delete the job and its items."""
        job = jobs.get(id)
        await jobs.call(jobs.remove if remove else jobs.cancel, job)
        return view_of(job)

    @router.post("/{id}/pause", responses=_problems(404, 409))
    async def pause(id: str) -> JobView:
        await jobs.call(jobs.pause, job := jobs.get(id))
        return view_of(job)

    @router.post("/{id}/resume", responses=_problems(404, 409))
    async def resume(id: str) -> JobView:
        """Queue a paused or failed job again."""
        await jobs.call(jobs.resume, job := jobs.get(id))
        return view_of(job)

    @router.post("/{id}/retry", responses=_problems(404, 409))
    async def retry(id: str) -> JobView:
        """Queue a finished job again, to try its failed URLs once more."""
        await jobs.call(jobs.retry, job := jobs.get(id))
        return view_of(job)

    @router.post("/{id}/rerun", responses=_problems(404, 409))
    async def rerun(id: str) -> JobView:
        """Queue a job that has ended for a new pass, which goes on show if it is good."""
        await jobs.call(jobs.rerun, job := jobs.get(id))
        return view_of(job)

    @router.post("/{id}/accept", responses=_problems(404, 409))
    async def accept(id: str) -> JobView:
        """Release the changes of a suspect pass."""
        await jobs.call(jobs.accept, job := jobs.get(id))
        return view_of(job)

    return router


def preview_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(responses=_problems(400))

    @router.post("/preview")
    async def preview(request: PreviewRequest) -> Preview:
        """The rows that a job with this request would give first."""
        return await jobs.call(jobs.preview, request, request.examples, list[str]())

    @router.post("/crawls/{id}/preview", responses=_problems(404))
    async def preview_edits(id: str, edits: JsonObject) -> Preview:
        """The rows that the job would give with these edits, on pages that gave its items."""
        job = jobs.get(id)
        with _validating_body():
            examples = _EXAMPLES.validate_python({"examples": edits.pop("examples", None) or {}})
            request = job.record.request.edited(edits)
        pages: list[str] = []
        if request.urls == job.record.pass_request.urls:
            pages = await off_loop(pages_with_items, job.record.pass_request, job.shown()[0])
        return await jobs.call(jobs.preview, request, examples["examples"], pages)

    return router


def item_routes(jobs: Jobs, stopping: anyio.Event) -> APIRouter:
    router = APIRouter(prefix="/crawls/{id}", responses=_problems(404))

    @router.get("/items", response_model=ItemPage)
    async def items(
        id: str, offset: Offset = 0, limit: Limit = 100, number: PassNumber = None
    ) -> Response:
        """Those of the last good pass, or of the latest if `pass` names it."""
        return await _page(_items(jobs.get(id), number), offset, limit)

    @router.get("/changes", response_model=ItemPage)
    async def changes(
        id: str, offset: Offset = 0, limit: Limit = 100, number: PassNumber = None
    ) -> Response:
        """The items that the last good pass, or `pass`, found new, changed or gone."""
        return await _page(await _changes(jobs.get(id), number), offset, limit)

    @router.get("/passes")
    async def ended_passes(id: str, offset: Offset = 0, limit: Limit = 100) -> PassPage:
        """The newest first."""
        return await off_loop(jobs.get(id).results.history.passes, offset, limit)

    @router.get("/history")
    async def item_history(
        id: str, item: Annotated[str, Query(description="A JSON object with the item's key.")]
    ) -> ItemHistory:
        """An item's values over time."""
        job = jobs.get(id)
        values = await off_loop(job.results.history.of_item, _key_in(item, job), job.shown()[0])
        return ItemHistory(values=values)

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
    async def download_items(id: str, number: PassNumber = None) -> Response:
        log = _items(job := jobs.get(id), number)
        header = [] if log.total else columns(job.record.pass_request)
        return await off_loop(as_file, partial(log.chunks, log.total), f"{id}.{ending}", header)

    @router.get(f"/changes.{ending}")
    async def download_changes(id: str, number: PassNumber = None) -> Response:
        log, name = await _changes(job := jobs.get(id), number), f"{id}-changes.{ending}"
        header = [] if log.total else [*columns(job.record.pass_request), CHANGE, PREVIOUS]
        return await off_loop(as_file, partial(log.chunks, log.total), name, header)

    @router.get(f"/failures.{ending}")
    async def download_failures(
        id: str, outcome: Unfetched = "failed", reason: str | None = None
    ) -> Response:
        chunks = partial(failures.lines, jobs.get(id).state, outcome, reason)
        name, header = f"{id}-{outcome}.{ending}", list(FailureView.model_fields)
        return await off_loop(as_file, chunks, name, header)

    return router


@contextmanager
def _validating_body() -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        errors = [each | {"loc": ("body", *each["loc"])} for each in invalid.errors()]
        raise RequestValidationError(errors) from None


def _items(job: Job, number: int | None) -> Rows:
    record = job.record
    if number == record.pass_number:
        return job.items
    if number is None or (record.good and number == record.good.number):
        return job.shown()[0]
    raise NoSuchJob("pass: items are kept only of the latest pass and of the last good one")


async def _changes(job: Job, number: int | None) -> Rows:
    if number is None:
        return job.shown()[1]
    if number == job.record.pass_number:
        return job.changes
    if rows := await off_loop(job.results.history.changes, number):
        return rows
    raise NoSuchJob(f"pass: the job has no changes of a pass {number:,}, or no longer")


def _key_in(item: str, job: Job) -> JsonObject:
    names = passes.key_of(job.record)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if names:
            return {name: json.loads(item)[name] for name in names}
    why = f"give a JSON object with {', '.join(names)}" if names else "the items have no key"
    raise RequestValidationError([{"loc": ("query", "item"), "msg": why, "type": "refused"}])


async def _page(log: Rows, offset: int, limit: int) -> Response:
    try:
        lines = await off_loop(log.read, offset, limit)
    except FileNotFoundError:
        raise NoSuchJob("id: the items of this job have been removed") from None
    body = b'{"items":[%b],"total":%d}' % (b",".join(lines), log.total)
    return Response(body, media_type="application/json")
