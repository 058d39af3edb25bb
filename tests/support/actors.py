"""One real actor among fakes."""

from chaser_trio.testing import (
    Actors,
    FakeFetcher,
    FakeFrontier,
    FakeParser,
    FakePipeline,
    FakeStats,
)
from tests.support.sites import A, links

HOME, GONE = f"{A}/", f"{A}/gone"


def only(real, **given):
    fakes = {
        "frontier": FakeFrontier([HOME, GONE]),
        "fetcher": FakeFetcher({HOME: links("/next")}),
        "parser": FakeParser(seeds=[HOME, HOME, GONE], items={HOME: [{"n": 1}]}),
        "pipeline": FakePipeline(),
        "stats": FakeStats(),
    }
    fakes.pop(real, None)
    return Actors(**fakes | given)


def parser_that(script):
    """A parser with no seeds, which first runs `script(frontier, downloads)`."""

    async def parser(config, drivers, keep_responses, frontier, downloads, *channels):
        await script(frontier, downloads)
        await FakeParser()(config, drivers, keep_responses, frontier, downloads, *channels)

    return parser
