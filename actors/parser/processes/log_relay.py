"""A parser process's logs go to the main process, whose handlers show them as its own."""

import logging
import sys
from collections.abc import Callable, Iterator, MutableMapping
from types import SimpleNamespace
from typing import NoReturn

from chaser_trio.actors.parser.processes import protocol
from chaser_trio.actors.parser.processes.pickling import Codec

Send = Callable[[protocol.ToMain], None]


def levels() -> dict[str, int]:
    """The level of each logger that has one."""
    return {logger.name: logger.level for logger in _loggers() if logger.level} | {
        logging.root.name: logging.root.level
    }


def show(message: protocol.Logged | protocol.LoggedEvent) -> None:
    """In the main process, log what a parser process has sent."""
    if isinstance(message, protocol.LoggedEvent):
        import structlog

        getattr(structlog.get_logger(*message.logger), message.method)(**message.fields)
        return
    record = logging.makeLogRecord(message.fields)
    if isinstance(error := message.fields["exc_info"], BaseException):
        record.exc_info = (type(error), error, error.__traceback__)
    logger = logging.getLogger(record.name)
    if logger.isEnabledFor(record.levelno):
        logger.handle(record)


def forward(setup: protocol.Setup, codec: Codec, send: Send) -> None:
    """In a parser process, send all logs on. Its own handlers would only repeat the main one's."""
    for logger in _loggers():
        logger.handlers, logger.propagate = [], True
    for name, level in setup.log_levels.items():
        logging.getLogger(name).setLevel(level)
    logging.root.addHandler(_Forwarder(codec, send))
    if setup.uses_structlog:
        _forward_structlog(codec, send)


def _loggers() -> Iterator[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return (each for each in (logging.root, *named) if isinstance(each, logging.Logger))


class _Forwarder(logging.Handler):
    def __init__(self, codec: Codec, send: Send) -> None:
        super().__init__()
        self._codec, self._send = codec, send

    def emit(self, record: logging.LogRecord) -> None:
        try:
            fields = vars(record) | {"msg": record.getMessage(), "args": None, "exc_info": None}
            fields = {name: self._codec.or_text(value) for name, value in fields.items()}
            self._send(protocol.Logged(fields | {"exc_info": _error_in(record.exc_info)}))
        except Exception:
            self.handleError(record)


def _forward_structlog(codec: Codec, send: Send) -> None:
    import structlog

    def relay(logger: SimpleNamespace, method: str, event: MutableMapping[str, object]) -> NoReturn:
        error = _error_in(event.pop("exc_info", None))
        fields = {name: codec.or_text(value) for name, value in event.items()}
        fields |= {"exc_info": error} if error else {}
        send(protocol.LoggedEvent(logger.arguments, method, fields))
        raise structlog.DropEvent

    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, relay],
        wrapper_class=structlog.make_filtering_bound_logger(logging.NOTSET),
        logger_factory=lambda *arguments: SimpleNamespace(arguments=arguments),
    )


def _error_in(exc_info: object) -> BaseException | None:
    if isinstance(exc_info, tuple):
        exc_info = exc_info[1]
    if isinstance(exc_info, BaseException):
        return exc_info
    return sys.exception() if exc_info else None
