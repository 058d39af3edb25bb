"""How a parser process gets its own copy of the trappers, as they were before `open`."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from typing import cast

import anyio

from chaser_trio.actors.parser.processes import log_relay
from chaser_trio.actors.parser.processes.pickling import Codec
from chaser_trio.actors.parser.processes.protocol import Setup
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import SettingsError
from chaser_trio.policy.outcome import describe
from chaser_trio.runtime.logs import app_uses_structlog
from chaser_trio.trappers.trapper import Trapper

# Only the main process uses these, and they often hold files and connections.
_NOT_COPIED = {"pipeline": None, "hooks": (), "transport": None, "start_urls": ()}
_ADVICE = "make such things in open(), which each process calls, or set processes=1"

_is_loading = False  # only ever in a parser process


def pack(config: CrawlConfig, trappers: Sequence[Trapper]) -> tuple[Codec, Setup]:
    """Pickle the trappers, and all else that a process needs. Raises `SettingsError`."""
    if _is_loading:
        raise SettingsError("importing it starts a crawl: put that under if __name__ == '__main__'")
    replaced = dict(_replacements(trappers))
    try:
        codec, data, modules = Codec.first_dumps(list(trappers), replaced)
    except Exception as error:
        what = _unpicklable_part(trappers, replaced)
        cause = f"{what} cannot be sent to a parser process ({describe(error)})"
        raise SettingsError(f"{cause}; {_ADVICE}") from None
    is_asyncio = anyio.get_cancelled_exc_class().__module__.startswith("asyncio")
    return codec, Setup(
        trappers=data,
        path=sys.path,
        argv=sys.argv,
        files=dict(_files(modules)),
        backend="asyncio" if is_asyncio else "trio",
        log_levels=log_relay.levels(),
        uses_structlog=app_uses_structlog(),
        name=config.name,
        settings=config.settings,
        robots=config.robots,
        cookies=config.cookies,
        bounds=config.bounds,
    )


def unpack(setup: Setup) -> tuple[Codec, list[Trapper]]:
    """In a parser process, load what `pack` made. Raises `SettingsError`."""
    global _is_loading
    sys.path[:], sys.argv[:], _is_loading = setup.path, setup.argv, True
    try:
        for name, file in setup.files.items():
            _load_unless_importable(name, file)
        codec, trappers = Codec.first_loads(setup.trappers)
    except (Exception, SystemExit) as error:
        cause = f"{setup.name} cannot be loaded in a parser process ({describe(error)})"
        raise SettingsError(cause) from error
    finally:
        _is_loading = False
    for each in codec.known:  # annotations in quotes are looked up in the module
        if isinstance(each, type) and each.__module__ == "__main__":
            setattr(sys.modules["__main__"], each.__qualname__, each)
    for tally in codec.tallies:
        tally.clear()
    return codec, cast(list[Trapper], trappers)


def _replacements(trappers: Sequence[Trapper]) -> Iterator[tuple[int, object]]:
    """The `id` of each value that is not copied, with what replaces it.

    `start_urls` is copied if it is a collection, since callbacks may read it.
    """
    for trapper in trappers:
        for owner in (trapper, *type(trapper).__mro__):
            for name, replacement in _NOT_COPIED.items():
                value = vars(owner).get(name)
                stays_here = name != "start_urls" or not isinstance(value, Collection)
                if value and stays_here and not hasattr(value, "__get__"):
                    yield id(value), replacement


def _unpicklable_part(trappers: Sequence[Trapper], replaced: dict[int, object]) -> str:
    """Name the attribute, or the global that a method uses, which cannot be pickled."""

    def fails(value: object) -> bool:
        with suppress(Exception):
            Codec.first_dumps(value, replaced)
            return False
        return True

    for trapper in trappers:
        classes = filter(fails, type(trapper).__mro__)
        # With the trapper and its class left out, a part that only refers to them is not blamed.
        owners = [*classes, trapper]
        replaced |= dict.fromkeys(map(id, owners))
        for owner in owners:
            for name, value in vars(owner).items():
                if name not in ("__dict__", "__weakref__", "_abc_impl") and fails(value):
                    used = getattr(getattr(value, "__code__", None), "co_names", ())
                    scope = getattr(value, "__globals__", {})
                    other = next((each for each in used if fails(scope.get(each))), None)
                    where = f"{type(trapper).__name__}.{name}"
                    return f"{other}, which {where} uses," if other else where
    return "a trapper"


def _files(modules: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name in modules:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if spec and spec.has_location and name.partition(".")[0] != "chaser_trio":
            yield name, spec.origin


def _load_unless_importable(name: str, file: str) -> None:
    """`chaser run FILE.py` and test runners load files under names that no import would find."""
    with suppress(ImportError, ValueError):
        if (found := find_spec(name)) and found.origin == file:
            return
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    sys.modules.setdefault(name.partition(".")[0], module)  # pickle imports the package too
    spec.loader.exec_module(module)
