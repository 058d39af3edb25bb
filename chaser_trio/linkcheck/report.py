"""The result of a link check, as lines for a person and as rows for outputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import chain

from msgspec import Struct

from chaser_trio.linkcheck.table import BrokenLink, Finding, LinkTable, grouped
from chaser_trio.pipeline.stage import Resume, Store
from chaser_trio.runtime.tasks import call
from chaser_trio.stats import counted


class Report(Struct, frozen=True):
    """With `strict`, what could not be checked is a failure. `name_of` gives a URL as shown."""

    table: LinkTable
    strict: bool = False
    redirects: bool = False
    name_of: Callable[[str], str] = str

    @property
    def fails(self) -> bool:
        """Whether the check has failed. A link that has moved still works."""
        counts = self.table.counts()
        return bool(counts.broken or (self.strict and counts.unchecked))

    def rows(self) -> Iterator[BrokenLink]:
        """A row for each URL that is reported in full, and each page that holds it."""
        rows = chain(
            self.table.rows(),
            self.table.unchecked() if self.strict else (),
            self.table.moved() if self.redirects else (),
        )
        return map(self._named, rows)

    def failures(self) -> Iterator[tuple[str, str]]:
        """Each URL that fails the check, and one line about it."""
        rows = chain(self.table.rows(), self.table.unchecked() if self.strict else ())
        for finding in grouped(map(self._named, rows)):
            yield finding.url, " ".join(_briefly(finding))

    def lines(self) -> Iterator[str]:
        """Each of those URLs with its pages, then the `warnings`, and then the totals."""
        for finding in grouped(self.rows()):
            yield f"{finding.url}  {finding.reason}"
            yield from (_place(*source) for source in finding.sources)
        yield from self.warnings()
        yield self._totals()

    def warnings(self) -> Iterator[str]:
        """What could not be checked, unless `rows` has it, each with one page that holds it."""
        for finding in () if self.strict else grouped(map(self._named, self.table.unchecked())):
            yield from _briefly(finding)

    def _totals(self) -> str:
        checked, unchecked, broken = self.table.counts()
        others = {
            "could not be checked": unchecked,
            "moved for good": sum(1 for _ in grouped(self.table.moved() if self.redirects else ())),
            "denied": self.table.count_denied(),
        }
        rest = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
        return f"{counted(broken, 'broken link')} among {counted(checked, 'URL')}{rest}"

    def _named(self, row: BrokenLink) -> BrokenLink:
        return row | {"url": self.name_of(row["url"]), "source": self.name_of(row["source"])}


def _briefly(finding: Finding) -> Iterator[str]:
    yield f"{finding.url}  {finding.reason}"
    first = _place(*next(finding.sources))
    others = sum(1 for _ in finding.sources)
    yield f"{first} and {counted(others, 'other page')}" if others else first


def _place(source: str, text: str) -> str:
    return f"    on {source}{text and f'  [{text}]'}" if source else "    the start URL"


async def write(
    stores: Sequence[Store], resume: Resume, rows: Iterable[BrokenLink], is_whole: bool = False
) -> None:
    """Open the stores, give each all the rows, and close them. Only a whole report may be empty."""
    async with AsyncExitStack() as stack:
        for store in stores:
            stack.push_async_callback(call, store.close)
            await store.restore(resume)
            await call(store.open)
        for row in rows:
            for store in stores:
                await store.begin_page(f"{row['url']} {row['source']}", None)
                await store.process(row)
        if is_whole:
            for store in stores:
                await store._end_run(succeeded=True)
