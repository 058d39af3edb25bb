"""`chaser run`."""

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings
from chaser_trio.cli.arguments.loading import Arguments, TrapperName, new_trapper
from chaser_trio.cli.arguments.options import Outputs, Process, Workers
from chaser_trio.cli.running.runner import Runner
from chaser_trio.pipeline.pipeline import as_pipeline


def run(
    trapper: TrapperName,
    /,
    *,
    arg: Arguments = None,
    outputs: Outputs | None = None,
    flags: SettingFlags | None = None,
    process: Process | None = None,
    workers: Workers = None,
) -> int:
    """Run a trapper of your own.

    Outputs come after the stages of its own `pipeline`.
    """
    settings = given_settings(flags)
    instance = new_trapper(trapper, arg)
    pipeline = (outputs or Outputs()).pipeline(after=as_pipeline(instance.pipeline))
    runner = Runner(instance, settings, process or Process(), pipeline)
    return runner.run() if workers is None else runner.run_in_workers(workers)
