"""Tracebacks that show the user's code, and not the machinery around it."""

import re
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException

_OUR_PACKAGES = ("chaser_trio", "chaser_trio.actors")
_MACHINERY = {"anyio", "asyncio", "cyclopts", "trio"}
_NEEDS_ASYNCIO = re.compile(r"no (?:running|current) event loop")


def user_traceback(error: BaseException) -> list[str]:
    """With no frame of the user's it is a bug of ours, and all frames are kept for its report."""
    summary = TracebackException.from_exception(error)
    if isinstance(error, SyntaxError) or _users_frames(summary.stack):
        _trim(summary)
    lines = "".join(summary.format()).splitlines()
    if isinstance(error, RuntimeError) and _NEEDS_ASYNCIO.search(str(error)):
        lines.append("This code needs asyncio. To run a crawl on it, add --backend asyncio.")
    return lines


def _trim(summary: TracebackException) -> None:
    summary.stack = StackSummary.from_list(_users_frames(summary.stack))
    for other in (summary.__cause__, summary.__context__, *(summary.exceptions or ())):
        if other:
            _trim(other)


def _users_frames(stack: StackSummary) -> list[FrameSummary]:
    """The frames outside any library or, if the trapper is itself installed, outside ours."""
    paths = sysconfig.get_paths()
    specs = filter(None, map(find_spec, _OUR_PACKAGES))
    ours = [Path(spec.origin or "").parent for spec in specs] + [Path(paths["scripts"])]
    installed = [Path(paths["purelib"]), Path(paths["platlib"])]
    foreign = [
        frame
        for frame in stack
        if not frame.filename.startswith("<frozen ")
        and not _is_within(frame, ours)
        and _MACHINERY.isdisjoint(Path(frame.filename).parts[-5:-1])
        and (_is_within(frame, installed) or not _is_within(frame, [Path(paths["stdlib"])]))
    ]
    return [frame for frame in foreign if not _is_within(frame, installed)] or foreign


def _is_within(frame: FrameSummary, folders: list[Path]) -> bool:
    return any(map(Path(frame.filename).is_relative_to, folders))
