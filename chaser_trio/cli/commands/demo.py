"""`chaser demo`."""

from typing import Annotated

import anyio
from cyclopts import Parameter, validators

from chaser_trio.cli.arguments.flags import SettingFlags, given_settings
from chaser_trio.cli.arguments.options import Outputs, Process
from chaser_trio.cli.display.terminal import is_for_people, say
from chaser_trio.cli.practice.server import DEFAULT_PORT, practice_site
from chaser_trio.cli.running.interrupts import catching_interrupts
from chaser_trio.cli.running.runner import Runner
from chaser_trio.errors import SettingsError
from chaser_trio.no_code.trapper import no_code_trapper


def demo(
    *,
    serve: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65535))] = None,
    outputs: Outputs | None = None,
    flags: SettingFlags | None = None,
    process: Process | None = None,
) -> int:
    """Serve a small bookshop on loopback, and crawl it.

    One link is broken, one redirects, and robots.txt forbids one.

    Parameters
    ----------
    serve
        Crawl nothing, and keep the shop up for the manual's examples until Ctrl-C.
    port
        The shop's port; 0 takes a free one. With --serve it is 8765 unless given.
    """
    if not serve:
        return _crawl(port or 0, outputs or Outputs(), flags, process or Process())
    if given_settings(flags) or outputs not in (None, Outputs()):
        raise SettingsError("--serve crawls nothing, so it takes no outputs and no settings")
    return _serve(DEFAULT_PORT if port is None else port)


def _crawl(port: int, outputs: Outputs, flags: SettingFlags | None, process: Process) -> int:
    pipeline = outputs.pipeline()
    with practice_site(port) as url:
        trapper = no_code_trapper([url], each=".product", fields={"title": "h1", "price": ".price"})
        if is_for_people() and not process.quiet:
            say(
                "Crawling a sample bookshop, with one broken link and one forbidden page, as by",
                f"  chaser crawl {url} --each .product --field title=h1 --field price=.price",
                "To practise on it yourself, keep it up with: chaser demo --serve",
            )
        return Runner(trapper, given_settings(flags), process, pipeline).run()


def _serve(port: int) -> int:
    with practice_site(port) as url, catching_interrupts() as interrupts:
        say(
            f"The practice site is at {url} until you press Ctrl-C. In another terminal, try",
            f"  chaser crawl {url} --each article.book --field title=h3 --field price=.price",
        )
        anyio.run(interrupts.next)
    return 0
