"""Tasks that are used again, since starting one costs several times as much as waking one."""

from collections.abc import Awaitable, Callable
from typing import Self

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct, field

Job = Callable[[], Awaitable[None]]


class _Idle(Struct):
    woken: anyio.Event = field(default_factory=anyio.Event)
    job: Job | None = None  # still None if it is woken to end


class Workers:
    """Runs each job at once, in `group`. After the `with` block, tasks end as their jobs do."""

    def __init__(self, group: TaskGroup) -> None:
        self._group = group
        self._idle: list[_Idle] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for idle in self._idle:
            idle.woken.set()

    def start_soon(self, job: Job) -> None:
        """Never waits: if no task is idle, one is added."""
        if not self._idle:
            self._group.start_soon(self._work, idle := _Idle())
        else:
            idle = self._idle.pop()
        idle.job = job
        idle.woken.set()

    async def _work(self, idle: _Idle) -> None:
        while idle.job:
            await idle.job()
            idle.job = None  # the first `idle` outlives its job, as an argument of the task
            if not self._closed:
                self._idle.append(idle := _Idle())
                await idle.woken.wait()
