"""The result of a link check, as lines for a person and as rows for outputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack

from chaser_trio.linkcheck.table import BrokenLink, LinkTable
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime import call
from chaser_trio.stats import counted


def lines(table: LinkTable) -> Iterator[str]:
    """Each broken URL with the pages that link to it, and then the totals."""
    for broken in table.broken():
        yield f"{broken.url}  {broken.reason}"
        for source, text in broken.sources:
            yield f"    on {source}{text and f'  [{text}]'}" if source else "    the start URL"
    checked, unchecked, broken_urls = table.counts()
    rest = f"; {unchecked:,} could not be checked" if unchecked else ""
    yield f"{counted(broken_urls, 'broken link')} among {counted(checked, 'URL')}{rest}"


async def write(stores: Sequence[Store], resume: Resume, rows: Iterable[BrokenLink]) -> None:
    """Open the stores, give each all the rows, and close them."""
    async with AsyncExitStack() as stack:
        for store in stores:
            stack.push_async_callback(call, store.close)
            await store.restore(resume)
            await call(store.open)
        for row in rows:
            for store in stores:
                await store.begin_page(f"{row['url']} {row['source']}", None)
                await store.process(row)
