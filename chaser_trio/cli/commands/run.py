"""`chaser run`."""

import inspect
from typing import Annotated

from cyclopts import Group, Parameter

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings, pairs
from chaser_trio.cli.arguments.loading import load_trapper
from chaser_trio.cli.arguments.options import Outputs, Process, Workers
from chaser_trio.cli.running.runner import Runner
from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.pipeline import as_pipeline
from chaser_trio.trappers.trapper import Trapper

TRAPPER = Group("Trapper", sort_key=0)


def run(
    trapper: Annotated[
        str, Parameter(group=TRAPPER, help="module.Trapper, module:Trapper or file.py.")
    ],
    /,
    *,
    arg: Annotated[
        list[str] | None,
        Parameter(
            alias="-a",
            group=TRAPPER,
            metavar="NAME=VALUE",
            help="Text for the trapper's constructor; repeatable.",
        ),
    ] = None,
    outputs: Outputs | None = None,
    flags: SettingFlags | None = None,
    process: Process | None = None,
    workers: Workers = None,
) -> int:
    """Run a trapper of your own.

    Outputs come after the stages of its own `pipeline`.
    """
    settings = given_settings(flags)
    instance = _construct(load_trapper(trapper), pairs(arg or [], "-a"))
    pipeline = (outputs or Outputs()).pipeline(after=as_pipeline(instance.pipeline))
    runner = Runner(instance, settings, process or Process(), pipeline)
    return runner.run() if workers is None else runner.run_in_workers(workers)


def _construct(kind: type[Trapper], arguments: dict[str, str]) -> Trapper:
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise SettingsError(f"{kind.__name__}: {error}; arguments are -a NAME=VALUE") from None
    return kind(**arguments)
