"""The types of settings, each with the rule that converts and checks its values.

The rules are schemas of pydantic's core. A pydantic model would check the same, but loading the
code that builds one takes a sixth of the time until a command's first request.
"""

import os
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic_core import CoreSchema, SchemaValidator
from pydantic_core import core_schema as core

from chaser_trio.request import checked_headers

T = TypeVar("T")


class ValueRule:
    """Annotates a type. It also holds where that type is used in a pydantic model."""

    def __init__(self, schema: CoreSchema, *, or_none: bool = False) -> None:
        self._schema = core.nullable_schema(schema) if or_none else schema

    @classmethod
    def one_of(cls, choices: tuple[str, ...]) -> "ValueRule":
        """For a `Literal`."""
        return cls(core.literal_schema(list(choices)))

    def apply(self, value: object) -> object:
        """The value as its type has it, such as 2 for "2". Raises pydantic's `ValidationError`."""
        return SchemaValidator(self._schema).validate_python(value)

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return deepcopy(self._schema)  # pydantic writes further constraints into it


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder for {path!r}") from None


def _sendable_fields(fields: dict[str, str]) -> dict[str, str]:
    checked_headers(fields)
    return fields


def _sendable_agents(agents: str | list[str]) -> str | list[str]:
    listed = [agents] if isinstance(agents, str) else agents
    checked_headers([("User-Agent", agent) for agent in listed])
    return agents


def _then(schema: CoreSchema, step: Callable[[T], object]) -> CoreSchema:
    return core.no_info_after_validator_function(step, schema)


_TEXT = core.str_schema()
_COUNT = core.int_schema(ge=1)
_SECONDS = core.float_schema(gt=0, allow_inf_nan=False)
_PATH_AS_TEXT = core.no_info_before_validator_function(_as_text, _TEXT)
_PATH = _then(_PATH_AS_TEXT, _expanded)
_AGENTS = core.union_schema([_TEXT, core.list_schema(_TEXT, min_length=1)])
_BY_SCHEME = core.dict_schema(core.literal_schema(["http", "https"]), _TEXT)

Switch = Annotated[bool, ValueRule(core.bool_schema())]
Count = Annotated[int, ValueRule(_COUNT)]
CountOrNone = Annotated[int | None, ValueRule(_COUNT, or_none=True)]
CountFromZero = Annotated[int, ValueRule(core.int_schema(ge=0))]
Depth = Annotated[int | None, ValueRule(core.int_schema(ge=0), or_none=True)]
Processes = Annotated[int, ValueRule(core.int_schema(ge=1, le=256))]
Seconds = Annotated[float, ValueRule(_SECONDS)]
SecondsOrNone = Annotated[float | None, ValueRule(_SECONDS, or_none=True)]
Delay = Annotated[float, ValueRule(core.float_schema(ge=0, allow_inf_nan=False))]
Folder = Annotated[Path, ValueRule(_PATH)]
PathOrNone = Annotated[Path | None, ValueRule(_PATH, or_none=True)]
PathOrUrl = Annotated[str | None, ValueRule(_PATH_AS_TEXT, or_none=True)]
Name = Annotated[str | None, ValueRule(core.str_schema(min_length=1), or_none=True)]
UserAgents = Annotated[str | list[str], ValueRule(_then(_AGENTS, _sendable_agents))]
HeaderFields = Annotated[
    dict[str, str], ValueRule(_then(core.dict_schema(_TEXT, _TEXT), _sendable_fields))
]
Proxy = Annotated[
    str | dict[Literal["http", "https"], str] | None,
    ValueRule(core.union_schema([_TEXT, _BY_SCHEME]), or_none=True),
]
Verify = Annotated[
    bool | Path, ValueRule(core.union_schema([core.bool_schema(), _PATH], mode="left_to_right"))
]
