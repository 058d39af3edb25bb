"""All jobs of a server, and whose turn it is to run.

The jobs share one nursery, on a loop and a thread of their own. An HTTP request needs dozens of
turns of its loop, which would take seconds beside busy crawls. Any thread may read a job, but every
change goes through `call`, which also lets the change finish if its client has gone.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TypeVar, TypeVarTuple

import anyio
from anyio.abc import TaskGroup
from anyio.from_thread import BlockingPortal, start_blocking_portal

from chaser_trio.api.catalog import Catalog
from chaser_trio.api.courier import Courier
from chaser_trio.api.folder import DataFolder, Record, now
from chaser_trio.api.job import ENDED, Job
from chaser_trio.api.models import CrawlRequest, Examples, JsonObject, Preview
from chaser_trio.api.preview import preview
from chaser_trio.errors import StateError
from chaser_trio.metrics import ChaserMetrics
from chaser_trio.runtime.tasks import nursery, off_loop

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

PREVIEWS_AT_ONCE = 4
# A sleep does not follow the wall clock when that is set, or when the machine is suspended.
SECONDS_BETWEEN_LOOKS = 30


class NoSuchJob(Exception):
    """Answered with 404."""


class WrongStatus(Exception):
    """The job's status does not allow the command. Answered with 409."""


class Jobs:
    """Runs up to `slots` jobs at a time. The others wait in the order in which they were queued."""

    _group: TaskGroup
    _portal: BlockingPortal
    _rescheduled: anyio.Event
    _previews: anyio.Semaphore

    def __init__(self, folder: DataFolder, catalog: Catalog, slots: int, courier: Courier) -> None:
        self._folder, self._catalog, self._slots = folder, catalog, slots
        self._jobs: dict[str, Job] = {}
        self.metrics, self.courier = ChaserMetrics(), courier

    @contextmanager
    def running(self) -> Iterator[None]:
        """Carry on with the jobs on disk. At the end of the block, they commit and stop."""
        with (
            start_blocking_portal("trio") as self._portal,
            self._portal.wrap_async_context_manager(self._nursery()),
        ):
            yield

    async def call(
        self, command: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments
    ) -> T:
        """Run one of the methods that change jobs, on the jobs' own loop."""
        return await off_loop(lambda: self._portal.call(command, *arguments))

    @asynccontextmanager
    async def _nursery(self) -> AsyncIterator[None]:
        for record in await off_loop(self._folder.records):
            job = self._jobs[record.id] = Job(record, self._folder, self.courier)
            if job.status == "running":
                record.status = "pending"
            if job.status not in ENDED:
                await job.recover()
            if not record.started:
                await job.adopt()
        self._rescheduled, self._previews = anyio.Event(), anyio.Semaphore(PREVIEWS_AT_ONCE)
        async with nursery() as self._group, nursery() as helpers:
            self._fill_slots()
            self.courier.start(helpers)
            helpers.start_soon(self._keep_schedules)
            yield
            helpers.cancel_scope.cancel()
            self._slots = 0
            for job in self._jobs.values():
                job.stop()

    def newest_first(self) -> list[Job]:
        """A snapshot of all jobs."""
        return list(reversed(self._jobs.copy().values()))

    def get(self, id: str) -> Job:
        """The job with this id, or `NoSuchJob`."""
        if not (job := self._jobs.get(id)):
            raise NoSuchJob(f"id: there is no job {id[:40]!r}")
        return job

    async def submit(self, request: CrawlRequest) -> Job:
        """Check the request, record it, and queue it as a job."""
        await off_loop(self._catalog.check, request)
        job = Job(Record(request=request, started=now()), self._folder, self.courier)
        await job.change()
        self._jobs[job.id] = job
        self._fill_slots()
        return job

    async def edit(self, job: Job, edits: JsonObject) -> None:
        """Change the job's request. Raises as `CrawlRequest.edited` and `Catalog.check` do."""
        async with self._requeueing(job):
            request = job.record.request.edited(edits)
            await off_loop(self._catalog.check, request)
            await job.edit(request)
        self._rescheduled.set()

    async def preview(self, request: CrawlRequest, examples: Examples, pages: list[str]) -> Preview:
        """Try a request out. It takes no job's slot."""
        async with self._previews:
            return await preview(self._catalog, request, examples, pages)

    async def pause(self, job: Job) -> None:
        """Pause the job, and give its slot to the next."""
        if job.status in ENDED:
            raise WrongStatus(f"status: a {job.status} job cannot be paused")
        try:
            await job.change(status="paused")
        finally:
            self._fill_slots()

    async def resume(self, job: Job) -> None:
        """Put a paused or failed job at the end of the queue."""
        async with self._requeueing(job):
            if job.status in ("finished", "cancelled"):
                raise WrongStatus(f"status: a {job.status} job cannot be resumed")
            if job.status in ("paused", "failed"):
                await self._queue(job)

    async def retry(self, job: Job) -> None:
        """Queue a finished job again, to try its failed URLs once more."""
        async with self._requeueing(job):
            if job.status != "finished":
                raise WrongStatus(f"status: the failures of a {job.status} job cannot be retried")
            stats = job.stats()
            if not stats.requests_failed:
                raise WrongStatus("status: no URL of this job has failed")
            if (limit := stats.finish_reason) in ("max_items", "max_seconds"):
                raise WrongStatus(
                    f"status: the job has reached its {limit}, so it can fetch no more"
                )
            await self._queue(job, retry_failed=True)

    async def rerun(self, job: Job) -> None:
        """Queue a job that has ended again, for a new pass."""
        async with self._requeueing(job):
            if job.status not in ENDED:
                raise WrongStatus(f"status: a {job.status} job cannot be run again")
            await self._queue(job, **await job.prepare_next_pass())

    async def accept(self, job: Job) -> None:
        """Queue a job whose pass is suspect again, to write the changes all the same."""
        async with self._requeueing(job):
            if not job.record.suspicion:
                raise WrongStatus("status: no changes of this job are withheld")
            await self._queue(job, accept_changes=True)

    async def cancel(self, job: Job) -> None:
        """End the job, and keep its items."""
        await job.cancel()
        self._fill_slots()
        self._rescheduled.set()

    async def remove(self, job: Job) -> None:
        """End the job, and delete all of it."""
        async with job.requeueing:
            if not self._jobs.pop(job.id, None):
                return  # another request is removing it
        await self.cancel(job)
        self.metrics.forget(job.id)
        await off_loop(self._folder.remove, job.id)

    @asynccontextmanager
    async def _requeueing(self, job: Job) -> AsyncIterator[None]:
        """Let one command at a time queue a job again, so that two cannot both find it ended."""
        async with job.requeueing:
            if job.status in ENDED:
                await job.wait()  # it may still be recording its end
            self.get(job.id)  # raises if it was removed meanwhile
            yield

    async def _queue(self, job: Job, **fields: object) -> None:
        try:
            ending = dict.fromkeys(("ended", "error", "stats", "suspicion", "due"))
            await job.change(status="pending", queued=now(), mends=[], **ending, **fields)
        finally:
            self._fill_slots()

    def _fill_slots(self) -> None:
        free = self._slots - sum(job.status == "running" for job in self._jobs.values())
        waiting = [job for job in self._jobs.values() if job.is_waiting]
        for job in sorted(waiting, key=lambda job: job.record.queued)[: max(free, 0)]:
            if job.take_slot():
                self._group.start_soon(self._run, job)

    async def _run(self, job: Job) -> None:
        await job.run(self._catalog, self.metrics)
        self._fill_slots()
        self._rescheduled.set()

    async def _keep_schedules(self) -> None:
        """Only a job that has ended is due, and once: passes never overlap or make up for many."""
        while True:
            self._rescheduled, wait = anyio.Event(), float(SECONDS_BETWEEN_LOOKS)
            for job in list(self._jobs.values()):
                if job.record.due and (due := job.due(moment := now())):
                    if due <= moment:
                        await self._begin_scheduled(job)
                    wait = min(wait, (due - moment).total_seconds())
            with anyio.move_on_after(wait):
                await self._rescheduled.wait()

    async def _begin_scheduled(self, job: Job) -> None:
        with (
            anyio.CancelScope(shield=True),
            suppress(WrongStatus, NoSuchJob),
        ):  # a request came first
            try:
                await self.rerun(job)
            except StateError as error:
                await job.miss_pass(error)
