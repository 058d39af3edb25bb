"""`chaser run`."""

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings
from chaser_trio.cli.arguments.loading import Arguments, TrapperName, new_trapper
from chaser_trio.cli.arguments.options import Notify, Outputs, Process, Workers
from chaser_trio.cli.running.alerts import alerting
from chaser_trio.cli.running.runner import Runner
from chaser_trio.engine import settings_for
from chaser_trio.pipeline.pipeline import as_pipeline


def run(
    trapper: TrapperName,
    /,
    *,
    arg: Arguments = None,
    outputs: Outputs | None = None,
    notify: Notify = (),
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
    with alerting(notify, settings_for(settings, [instance]), subject=instance.name) as alerts:
        runner = Runner(instance, settings, process or Process(), pipeline, alerts=alerts)
        return runner.run() if workers is None else runner.run_in_workers(workers)
