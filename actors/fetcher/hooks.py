"""Calls the user's `before_request` and `after_response`, and tells their errors from ours."""

from collections.abc import Callable
from typing import TypeVar

from chaser_trio.errors import Retry, Skip
from chaser_trio.frontier.kinds import Kind
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import call, is_failing_exit

Subject = TypeVar("Subject", Request, Response)


class HookError(Exception):
    """The user's code raised the cause of this, which ends one request and not the crawl."""


async def apply(hook: Callable[..., object], subject: Subject, kind: Kind) -> Subject:
    """The subject, or what the hook has put in its place."""
    try:
        replacement = await call(hook, subject)
        if not (replacement is None or isinstance(replacement, type(subject))):
            raise TypeError(f"{hook.__qualname__} must return a {type(subject).__name__} or None")
    except (Exception, SystemExit) as error:
        if is_failing_exit(error):
            raise
        if isinstance(error, Skip | Retry) and not kind.is_users:
            return subject
        raise HookError from error
    return subject if replacement is None else replacement
