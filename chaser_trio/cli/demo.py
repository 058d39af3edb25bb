"""`chaser demo`."""

from chaser_trio.cli.flags import SettingFlags, given_settings
from chaser_trio.cli.options import Outputs, Process
from chaser_trio.cli.runner import Runner
from chaser_trio.cli.sample_site import sample_site
from chaser_trio.cli.terminal import is_for_people, say
from chaser_trio.trappers.no_code import no_code_trapper


def demo(
    *,
    outputs: Outputs | None = None,
    flags: SettingFlags | None = None,
    process: Process | None = None,
) -> int:
    """Serve a small bookshop on loopback, and crawl it.

    One link is broken, one redirects, and robots.txt forbids one.
    """
    process, pipeline = process or Process(), (outputs or Outputs()).pipeline()
    with sample_site() as url:
        trapper = no_code_trapper([url], each="article", fields={"title": "h1", "price": ".price"})
        if is_for_people() and not process.quiet:
            say(
                "Crawling a sample bookshop, with one broken link and one forbidden page, as by",
                f"  chaser crawl {url} --each article --field title=h1 --field price=.price",
            )
        return Runner(trapper, given_settings(flags), process, pipeline).run()
