"""Log events with fields, without importing structlog unless the user's code needs it.

An application that has configured structlog gets the events its own way. Otherwise they go to the
standard logger `chaser_trio` as `event key=value`, with the fields in the record's `event_dict`.
"""

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger
    from structlog.typing import EventDict

_LOGGER = logging.getLogger("chaser_trio")


def app_uses_structlog() -> bool:
    """Whether the application has configured structlog."""
    return "structlog" in sys.modules and sys.modules["structlog"].is_configured()


def _render(_logger: object, _level: str, event: "EventDict") -> "EventDict":
    exc_info = event.pop("exc_info", None)
    fields = (f"{key}={value!r}" for key, value in event.items() if key != "event")
    message = " ".join([str(event.get("event")), *fields])
    return {"msg": message, "exc_info": exc_info, "extra": {"event_dict": dict(event)}}


def bound_logger(**fields: object) -> "BoundLogger":
    """A structlog logger with these fields bound."""
    import structlog

    if app_uses_structlog():
        return structlog.stdlib.get_logger("chaser_trio").bind(**fields)
    return structlog.stdlib.BoundLogger(_LOGGER, [_render], dict(fields))


class Log:
    """A logger with bound fields, cheap enough to call for each page."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields

    def debug(self, event: str, **fields: object) -> None:
        """Log what happens to every page."""
        self._emit(logging.DEBUG, event, fields)

    def info(self, event: str, **fields: object) -> None:
        """Log a step of the crawl, or a URL that was left out."""
        self._emit(logging.INFO, event, fields)

    def warning(self, event: str, **fields: object) -> None:
        """Log what the user may need to act on."""
        self._emit(logging.WARNING, event, fields)

    def error(self, event: str, **fields: object) -> None:
        """Log a fault. An `exc_info` field adds its traceback."""
        self._emit(logging.ERROR, event, fields)

    def _emit(self, level: int, event: str, fields: dict[str, object]) -> None:
        if app_uses_structlog():
            bound_logger(**self._fields).log(level, event, **fields)
        elif _LOGGER.isEnabledFor(level):
            _LOGGER.log(level, **_render(_LOGGER, "", self._fields | fields | {"event": event}))
