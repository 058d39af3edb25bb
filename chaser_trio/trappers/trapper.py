"""The base of every trapper: where to start, and what to do with each response."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from chaser_trio.errors import SettingsError, suggest
from chaser_trio.logs import bound_logger
from chaser_trio.response import Failure, Response

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger


class _ClassName:
    def __get__(self, instance: object, owner: type) -> str:
        return owner.__name__


class Trapper:
    """A callback is an async generator, a generator, or a function that returns its results.

    Keyword arguments set attributes that the class has: `Trapper(start_urls=[...], parse=f)`.
    """

    name: str = cast(str, _ClassName())
    start_urls: Iterable[str] = ()
    allowed_domains: Collection[str] = ()
    handle_statuses: Collection[int] = ()
    custom_settings: Mapping[str, Any] = {}
    pipeline: Any = None  # a `Pipeline` or a list of stages, which come before the engine's
    hooks: Sequence[object] = ()  # likewise
    transport: Any = None  # unless the engine has one

    def __init__(self, **attributes: Any) -> None:
        super().__init__()
        known = {name for name in dir(type(self)) if not name.startswith("_")}
        known.update(*(inspect.get_annotations(base) for base in type(self).__mro__))
        for name, value in attributes.items():
            if name not in known:
                raise SettingsError(f"{self.name} has no attribute {name!r}{suggest(name, known)}")
            setattr(self, name, value)

    @cached_property
    def log(self) -> "BoundLogger":
        return bound_logger(trapper=self.name)

    async def open(self) -> None:
        """Called before the first seed is pulled. It may set the attributes that steer a crawl."""

    async def close(self) -> None:
        """Called after the last callback, also after an error or a cancellation."""

    def start_requests(self) -> Any:
        """Return or yield the seeds, as URLs or requests. They are pulled as they are needed."""
        return [self.start_urls] if isinstance(self.start_urls, str) else self.start_urls

    def parse(self, response: Response) -> Any:
        """The callback of requests that name none."""
        raise NotImplementedError(f"{self.name} needs a parse(response) method")

    def on_error(self, failure: Failure) -> Any:
        """The errback of requests that name none."""
