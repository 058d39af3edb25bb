"""The crawl's log events, as lines on standard error."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import walk_tb
from typing import Annotated, Literal

from cyclopts import Parameter

from chaser_trio import diagnosis
from chaser_trio.cli.display.terminal import is_json, say, say_event
from chaser_trio.cli.display.tracebacks import user_traceback
from chaser_trio.stats import counted

LogFormat = Annotated[
    Literal["text", "json"],
    Parameter(help="With json, each line on standard error is a JSON object."),
]

_IMPLIED_FIELDS = ("event", "crawl", "trapper", "url")


@contextmanager
def logging_to_stderr(*, verbose: int = 0, name_jobs: bool = False) -> Iterator[None]:
    logger, handler = logging.getLogger("chaser_trio"), _Handler(name_jobs)
    logger.setLevel(max(logging.DEBUG, logging.WARNING - 10 * verbose))
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.count_repeats()


class _Handler(logging.Handler):
    """Shows an error once for each crawl and place that raises it, however many pages do."""

    def __init__(self, name_jobs: bool) -> None:
        super().__init__()
        self._name_jobs = name_jobs
        self._raised: Counter[object] = Counter()
        self._first_lines: dict[object, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full disk must not raise in the code that reports it
            self._show(record)

    def _show(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event_dict", None) or {"event": record.getMessage()}
        if event["event"] == diagnosis.LOG_EVENT:
            return  # each command reports these in its own way
        error = record.exc_info[1] if record.exc_info else None
        if is_json():
            traceback = {"traceback": list(user_traceback(error))} if error else {}
            say_event(record.levelname.lower(), event | traceback)
            return
        job = event.get("crawl") if self._name_jobs else None
        line = _line(record.levelname, {"job": job} | event)
        if error is None:
            say(line)
            return
        frames = walk_tb(error.__traceback__)
        place = (job, type(error), *((frame.f_code, number) for frame, number in frames))
        self._raised[place] += 1
        if place not in self._first_lines:
            self._first_lines[place] = f"{line}: that {type(error).__name__}"
            say(line, *(f"  {each}" for each in user_traceback(error)))

    def count_repeats(self) -> None:
        for place, times in self._raised.items():
            if times > 1:
                say(f"{self._first_lines[place]} was raised {counted(times - 1, 'more time')}")


def _line(level: str, event: dict[str, object]) -> str:
    fields = ", ".join(
        f"{name}={value}"
        for name, value in event.items()
        if name not in _IMPLIED_FIELDS and value not in ("", None)
    )
    line = f"{level.lower()}: {event.get('event')}"
    return line + (f" at {event['url']}" if "url" in event else "") + (fields and f" ({fields})")
