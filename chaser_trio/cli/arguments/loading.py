"""Finding a trapper by `module.Trapper`, `module:Trapper`, `file.py` or `file.py:Trapper`."""

import inspect
import re
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Annotated

from cyclopts import Group, Parameter

from chaser_trio.cli.arguments.flags import pairs
from chaser_trio.errors import SettingsError, suggest
from chaser_trio.runtime.annotations import signature_of
from chaser_trio.trappers.trapper import Trapper

TRAPPER = Group("Trapper", sort_key=0)

TrapperName = Annotated[
    str, Parameter(group=TRAPPER, help="module.Trapper, module:Trapper or file.py.")
]
Arguments = Annotated[
    list[str] | None,
    Parameter(
        alias="-a",
        group=TRAPPER,
        metavar="NAME=VALUE",
        help="Text for the trapper's constructor; repeatable.",
    ),
]


def new_trapper(target: str, typed: list[str] | None) -> Trapper:
    """An instance, made with the arguments of `-a`."""
    kind, arguments = load_trapper(target), pairs(typed or [], "-a")
    try:
        signature_of(kind).bind(**arguments)
    except TypeError as error:
        raise SettingsError(f"{kind.__name__}: {error}; arguments are -a NAME=VALUE") from None
    return kind(**arguments)


def load_trapper(target: str) -> type[Trapper]:
    """Modules are looked for in the current folder first, as by `python -m`."""
    if "://" in target:
        raise SettingsError("chaser run takes a trapper; for a URL, use chaser crawl")
    sys.path.insert(0, str(Path.cwd()))
    if file := re.fullmatch(r"(.+\.py)(?::(\w+))?", target):
        return _pick(_import_file(Path(file[1])), file[2], file[1])
    if not re.fullmatch(r"\w+(\.\w+)*(:\w+)?", target):
        raise SettingsError(f"{target!r} is not module.Trapper, module:Trapper or file.py")
    source, _, name = target.partition(":")
    module = _import(source)
    if module is None and not name and "." in source:
        source, _, name = source.rpartition(".")
        module = _import(source)
    if module is None:
        nearby = (path.stem for path in Path.cwd().glob("*.py"))
        raise SettingsError(f"there is no module {source!r}{suggest(source, nearby)}")
    return _pick(module, name, source)


def _import(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise  # the module is there, but something that it imports is not


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        nearby = map(str, path.parent.glob("*.py"))
        raise SettingsError(f"there is no file {path}{suggest(str(path), nearby)}")
    sys.path.insert(0, str(path.resolve().parent))
    name = f"_{path.stem}" if path.stem in sys.modules else path.stem
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _pick(module: ModuleType, name: str | None, source: str) -> type[Trapper]:
    trappers = {
        each: value
        for each, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, Trapper)
    }
    if name in trappers:
        return trappers[name]
    if name:
        raise SettingsError(f"{source} has no trapper {name!r}{suggest(name, trappers)}")
    own = [each for each, value in trappers.items() if value.__module__ == module.__name__]
    if not own:
        raise SettingsError(f"{source} defines no subclass of Trapper")
    if len(own) > 1:
        raise SettingsError(f"{source} defines {', '.join(own)}; name one, as in {source}:{own[0]}")
    return trappers[own[0]]
