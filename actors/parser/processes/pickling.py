"""Values on their way between our own processes. No pickle reaches a disk or a network.

A class or function that another process cannot import, such as one in `__main__`, is sent by value
once, with the trappers. From then on both sides name it by its number, so an item comes back as an
instance of the main process's own class. An exception always arrives, with its traceback.
"""

import functools
import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from traceback import walk_tb
from types import FunctionType, TracebackType
from typing import ForwardRef, Self

import cloudpickle
import tblib
from msgspec import Struct

from chaser_trio.items.kinds import declared_fields, is_record_class
from chaser_trio.runtime.annotations import written_annotations
from chaser_trio.trappers.tally import Tally

_Reduced = tuple[object, ...]

_CACHED_FUNCTION = type(functools.cache(len))
_loading: ContextVar["Codec"] = ContextVar("codec")


class Codec:
    """Pickles for one crawl. `known` are the objects that both sides have, in one order."""

    def __init__(self, known: Sequence[object] = ()) -> None:
        self.known = known
        self.numbers = {id(each): number for number, each in enumerate(known)}
        self.tallies = [each for each in known if isinstance(each, Tally)]

    @classmethod
    def first_dumps(
        cls, value: object, replaced: Mapping[int, object]
    ) -> tuple[Self, bytes, list[str]]:
        """Pickle the first value. Return a codec for later ones, and the modules that it needs.

        An object whose `id` is in `replaced` is sent as its replacement.
        """
        file = io.BytesIO()
        pickler = _FirstPickler(file, replaced)
        pickler.dump(value)
        known = list(pickler.known)
        pickler.dump(known)  # by the pickler's memo, these are the same objects
        return cls(known), file.getvalue(), list(pickler.modules)

    @classmethod
    def first_loads(cls, data: bytes) -> tuple[Self, object]:
        """The other side of `first_dumps`."""
        unpickler = _FirstUnpickler(io.BytesIO(data))
        value = unpickler.load()
        return cls(unpickler.load()), value

    def dumps(self, value: object, *, bare: BaseException | None = None) -> bytes:
        """Pickle a value. The exception `bare` goes without its traceback and its causes."""
        file = io.BytesIO()
        _Pickler(file, self, bare).dump(value)
        return file.getvalue()

    def loads(self, data: bytes) -> object:
        """Unpickle a value. Raises whatever the value's own code does."""
        token = _loading.set(self)
        try:
            return pickle.loads(data)
        finally:
            _loading.reset(token)

    def or_text(self, value: object) -> object:
        """Wrap a log's value, so that it arrives as itself if it can, and else as its `repr`."""
        if value is None or type(value) in (str, int, float, bool):
            return value
        if type(value) is dict:
            return {str(name): self.or_text(each) for name, each in value.items()}
        return _Call(_value_or, (self.try_dumps(value), _text(repr, value)))

    def try_dumps(self, value: object, *, bare: BaseException | None = None) -> bytes | None:
        """As `dumps`, but None if the value cannot be pickled."""
        with suppress(Exception):
            return self.dumps(value, bare=bare)
        return None


class _Call(Struct, frozen=True):
    """Is loaded as the result of this call."""

    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> _Reduced:
        return self.function, self.arguments


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends code by value with its annotations, which Python 3.14 evaluates only on demand."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, ForwardRef):  # it may hold all of its module's variables
            by_name = functools.partial(ForwardRef, module=value.__forward_module__)
            return by_name, (value.__forward_arg__,)
        if isinstance(value, type):
            with suppress(Exception):  # cloudpickle sends them only once they are evaluated
                _ = value.__annotations__
        try:
            return super().reducer_override(value)
        except (NameError, AttributeError):
            if not isinstance(value, FunctionType):
                raise
            return super().reducer_override(_with_forward_references(value))


def _with_forward_references(function: FunctionType) -> FunctionType:
    """A copy whose annotations can be read, though some of their names are not defined."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("module", "name", "qualname", "doc", "defaults", "kwdefaults", "dict"):
        setattr(copy, f"__{name}__", getattr(function, f"__{name}__"))
    copy.__annotations__ = written_annotations(function)
    return copy


class _FirstPickler(_CodePickler):
    def __init__(self, file: io.BytesIO, replaced: Mapping[int, object]) -> None:
        super().__init__(file)
        self._replaced = dict(replaced)
        self.known: list[object] = []
        self.modules: dict[str, None] = {}

    def persistent_id(self, value: object) -> object:
        return [self._replaced[id(value)]] if id(value) in self._replaced else None

    def reducer_override(self, value: object) -> object:
        # Scripts often have these two, and cloudpickle cannot send them by value.
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, *value.cache_parameters().values())
        # A model that is defined in a function keeps all of that function's variables.
        is_model = isinstance(value, type) and vars(value).get("__pydantic_complete__")
        if is_model and (variables := vars(value).get("__pydantic_parent_namespace__")):
            self._replaced[id(variables)] = None
        reduced = super().reducer_override(value)
        is_code = isinstance(value, type | FunctionType)
        if is_code and reduced is NotImplemented:
            self.modules[value.__module__] = None
        elif is_code or isinstance(value, Tally):
            self.known.append(value)
            if isinstance(value, type) and is_record_class(value):
                self._resolve_annotations(value)
        return reduced

    def _resolve_annotations(self, kind: type) -> None:
        """The other process lacks the script's imports, which annotations in quotes refer to."""
        with suppress(NameError, AttributeError):
            written, fields = kind.__annotations__, declared_fields(kind)
            self._replaced[id(written)] = written | {
                name: fields[name].annotation for name in written.keys() & fields.keys()
            }


class _FirstUnpickler(pickle.Unpickler):
    def persistent_load(self, replacement: list[object]) -> object:
        return replacement[0]


def _cached(function: Callable[..., object], maxsize: int | None, typed: bool) -> object:
    return functools.lru_cache(maxsize, typed)(function)


class _Pickler(_CodePickler):
    def __init__(self, file: io.BytesIO, codec: Codec, bare: BaseException | None) -> None:
        super().__init__(file)
        self._codec, self._bare = codec, bare

    def reducer_override(self, value: object) -> object:
        if (number := self._codec.numbers.get(id(value))) is not None:
            return _known, (number,)
        if isinstance(value, BaseException) and value is not self._bare:
            return _reduce_error(self._codec, value)
        return super().reducer_override(value)


def _known(number: int) -> object:
    return _loading.get().known[number]


def _value_or(data: bytes | None, fallback: object) -> object:
    with suppress(Exception):
        return _loading.get().loads(data) if data else fallback
    return fallback


def _text(show: Callable[[object], str], value: object) -> str:
    with suppress(Exception):
        return show(value)
    return f"<{type(value).__name__}>"


def _reduce_error(codec: Codec, error: BaseException) -> _Reduced:
    kind = type(error)
    whole, its_class = codec.try_dumps(error, bare=error), codec.try_dumps(kind)
    arguments = (whole, its_class, kind.__module__, kind.__qualname__, _text(str, error))
    origin = (
        _frames_of(error.__traceback__),
        error.__cause__,
        error.__context__,
        error.__suppress_context__,
        [str(note) for note in getattr(error, "__notes__", ())],
    )
    return _error, arguments, origin, None, None, _set_origin


def _error(
    whole: bytes | None, its_class: bytes | None, module: str, name: str, text: str
) -> BaseException:
    """Rebuild an exception or, if it did not survive pickling, one with its name and text."""
    error = _value_or(whole, None)
    if isinstance(error, BaseException) and _text(str, error) == text:
        return error
    with suppress(Exception):
        return _stand_in(_value_or(its_class, Exception), module, name, text)
    return _stand_in(Exception, module, name, text)


def _stand_in(base: object, module: str, name: str, text: str) -> BaseException:
    return _subclass(base, module, name)(text)


@functools.lru_cache(256)
def _subclass(base: type, module: str, name: str) -> type[BaseException]:
    members = {
        "__module__": module,
        "__qualname__": name,
        "__init__": BaseException.__init__,
        "__str__": BaseException.__str__,
        "__reduce__": lambda error: (_stand_in, (base, module, name, str(error))),
    }
    return type(name.rpartition(".")[2], (base,), members)


def _set_origin(
    error: BaseException,
    origin: tuple[
        list[tblib.Traceback], BaseException | None, BaseException | None, bool, list[str]
    ],
) -> None:
    frames, *others = origin
    error.with_traceback(_traceback_of(frames))
    names = ("__cause__", "__context__", "__suppress_context__", "__notes__")
    for name, value in zip(names, others, strict=True):
        if value != []:
            object.__setattr__(error, name, value)  # its class may be frozen


def _frames_of(traceback: TracebackType | None) -> list[tblib.Traceback]:
    """One by one, since the chain of a `RecursionError` is too deep to pickle."""
    return [
        tblib.Traceback(TracebackType(None, frame, -1, max(line or 1, 1)))
        for frame, line in walk_tb(traceback)
    ]


def _traceback_of(frames: list[tblib.Traceback]) -> TracebackType | None:
    """With -1 for each instruction, or tblib's stand-in code would mark the wrong columns."""
    traceback = None
    for each in reversed(frames):
        traceback = TracebackType(traceback, each.as_traceback().tb_frame, -1, each.tb_lineno)
    return traceback
