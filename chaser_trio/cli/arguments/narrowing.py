"""Parsing a command's arguments with only those of its flags that were typed.

cyclopts prepares all of a command's flags before it reads the first, and `crawl` has eighty. They
come in attrs classes whose fields all have defaults, so those that were not typed can be left out.
"""

import inspect
from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Annotated, TypedDict, get_args

import attrs
from cyclopts import App
from cyclopts.parameter import get_parameters


def bind(
    command: Callable[..., int | None], arguments: Sequence[str], parser: App
) -> partial[int | None]:
    """The command with its arguments. `parser` must have no command yet.

    It cannot give help, and its errors know nothing of the flags that were left out.
    """
    signature, typed = inspect.signature(command), _flags_in(arguments)
    classes, kept = {}, []
    for parameter in signature.parameters.values():
        if not (flags_class := _flags_class(parameter.annotation)):
            kept.append(parameter)
        elif subset := _subset(flags_class, typed):
            classes[parameter.name] = flags_class
            kept.append(parameter.replace(annotation=subset))
    parser.default(_stand_in(signature.replace(parameters=kept)))
    _, bound, _ = parser.parse_args(arguments)
    flags = {name: classes[name](**bound.kwargs[name]) for name in classes.keys() & bound.kwargs}
    return partial(command, *bound.args, **bound.kwargs | flags)


def _stand_in(signature: inspect.Signature) -> Callable[[], None]:
    def stand_in() -> None: ...

    vars(stand_in)["__signature__"] = signature
    return stand_in


def _flags_in(arguments: Sequence[str]) -> set[str]:
    """The names that the arguments may be flags for: `--no-a-b` gives a-b, and `-qv` q and v."""
    names = set()
    for argument in arguments:
        if argument.startswith("--"):
            names.add(_bare(argument.partition("=")[0]))
        elif argument.startswith("-"):
            names.update(argument)
    return names


def _flags_class(annotation: object) -> type | None:
    classes = filter(inspect.isclass, get_args(annotation))
    return next(filter(attrs.has, classes), None)


def _subset(flags_class: type, typed: Set[str]) -> object | None:
    """The annotation for a dict of those of its fields that are typed, if any is."""
    fields = {
        field.name: field.type for field in attrs.fields(flags_class) if _names_of(field) & typed
    }
    if not fields:
        return None
    subset = TypedDict("subset", fields, total=False)  # type: ignore[misc]
    return Annotated[subset | None, *get_parameters(flags_class)[1]]


def _names_of(field: "attrs.Attribute[object]") -> set[str]:
    """Its type is annotated with its `Parameter`."""
    names = [field.name]
    for parameter in get_args(field.type)[1:]:
        names += [*(parameter.name or ()), *(parameter.alias or ())]
    return set(map(_bare, names))


def _bare(flag: str) -> str:
    return flag.lstrip("-").removeprefix("no-").replace("_", "-")
