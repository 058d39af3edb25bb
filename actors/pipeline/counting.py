"""What the writer counts: for the stats of this run, and for the totals of the pass."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from chaser_trio import totals
from chaser_trio.actors import messages as m
from chaser_trio.extract.query import misses
from chaser_trio.items.kinds import ItemLike, Sparse, fields_of
from chaser_trio.state.store import Saved

_MAX_WATCHED_FIELDS = 1_000


class Counting:
    """A page's counts travel with the page, since a worker may lose some pages and keep others."""

    def __init__(self, saved: Saved) -> None:
        self._is_kept = saved.durable
        self._is_empty, self._misses = totals.fields(saved.totals), totals.queries(saved.totals)
        self._counts: Counter[str] = Counter()  # since the last page or checkpoint
        self._has_news = False

    def written(self, batch: m.Batch) -> m.Written:
        """Count a batch that has left the stages."""
        self._has_news = True
        if self._is_kept:
            self._counts["items_scraped"] += len(batch.items)
            self._counts["items_dropped"] += batch.dropped
            self._counts["stage_errors"] += batch.stage_errors
        return m.Written(
            scraped=len(batch.items),
            dropped=batch.dropped,
            stage_errors=batch.stage_errors,
            empty_fields=self._empty_fields(batch.items),
        )

    def with_counts(self, done: m.PageDone) -> m.PageDone:
        """The page's end, with all that the page adds to the totals."""
        if not self._is_kept:
            return done
        self._has_news = True
        misses.merge(self._misses, done.misses)
        counts = totals.of_page(done.outcome, done.skipped, is_scroll_cut=done.is_scroll_cut)
        return replace(done, counts=self._take(counts))

    def for_checkpoint(self) -> totals.Totals:
        """What belongs to no one page: held items, rows of changes, and how selectors fare."""
        if not (self._is_kept and self._has_news):
            return {}
        self._has_news = False
        return self._take(totals.of_selectors(self._is_empty, self._misses))

    def _take(self, others: totals.Totals) -> totals.Totals:
        counts = {name: count for name, count in {**self._counts, **others}.items() if count}
        self._counts.clear()
        return counts

    def _empty_fields(self, items: Sequence[ItemLike]) -> tuple[str, ...]:
        is_empty = self._is_empty
        for item in items:
            if isinstance(item, Sparse):
                continue
            for key, value in (item if type(item) is dict else fields_of(item)).items():
                name = str(key)
                if is_empty.get(name, len(is_empty) < _MAX_WATCHED_FIELDS):
                    is_empty[name] = value is None or (isinstance(value, str | list) and not value)
        return tuple(name for name, empty in is_empty.items() if empty)
