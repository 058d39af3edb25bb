"""`--extract`: rows from the readers that need no selectors."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

import attrs

from chaser_trio import urls
from chaser_trio.errors import SettingsError, suggest
from chaser_trio.extract.records.articles.article import Article
from chaser_trio.extract.records.products.product import Product
from chaser_trio.extract.text import shells
from chaser_trio.extract.text.nodes import plain_text
from chaser_trio.items.kinds import annotations_of
from chaser_trio.policy.rendering import Wanted
from chaser_trio.response import Response
from chaser_trio.stats import counted
from chaser_trio.trappers.tally import Tally

Row = dict[str, Any]

PAGES_DESCRIBED = 50  # in each process: that takes every reader, and is only for a message


def _products(response: Response) -> list[Row]:
    return [asdict(response.product)] if response.product else []


def _articles(response: Response) -> list[Row]:
    if not (article := response.article):
        return []
    times = {"published": _moment(article.published), "modified": _moment(article.modified)}
    return [asdict(article) | times]


def _moment(day: date | None) -> datetime | None:
    """So that the column has one type in every pass and in every format."""
    return day if day is None or isinstance(day, datetime) else datetime.combine(day, time(), UTC)


def _records(response: Response) -> list[Row]:
    return response.records()


def _has_price(response: Response) -> bool:
    return bool(response.product and response.product.price)


class _Kind(NamedTuple):
    noun: str  # for what a page is
    read: Callable[[Response], list[Row]]
    is_complete: Callable[[Response], object]  # or else rendering may bring more
    types: dict[str, object]  # of the columns, unless those depend on the page

    @property
    def columns(self) -> tuple[str, ...] | None:
        return tuple(self.types) or None


KINDS = {
    "products": _Kind("product", _products, _has_price, annotations_of(Product)),
    "articles": _Kind("article", _articles, _articles, annotations_of(Article)),
    "records": _Kind("list", _records, _records, {}),
}
_SHELL, _OTHER = "empty shell", "other page"


@attrs.define
class Extraction:
    """Reads pages for one of the `KINDS`, and notes what they are while it finds none."""

    kind: str
    _pages: Tally = attrs.field(factory=Tally, init=False)  # "all" and "found"
    _seemed: Tally = attrs.field(factory=Tally, init=False)  # pages, by noun
    _to_describe: int = attrs.field(default=PAGES_DESCRIBED, init=False)

    def __attrs_post_init__(self) -> None:
        if self.kind not in KINDS:
            hint = suggest(self.kind, KINDS)
            raise SettingsError(f"--extract takes {', '.join(KINDS)}, not {self.kind!r}{hint}")

    @property
    def is_of_lists(self) -> bool:
        """Whether a row is an entry of a list, and not a whole page."""
        return self.kind == "records"

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names in each row, or None if they depend on the page."""
        return KINDS[self.kind].columns

    @property
    def types(self) -> dict[str, object]:
        """The annotations of the `columns`."""
        return KINDS[self.kind].types

    @property
    def wanted(self) -> Wanted:
        """What `render="auto"` looks for."""
        return Wanted(self.kind, is_in=KINDS[self.kind].is_complete)

    def rows(self, response: Response) -> list[Row]:
        """None for a page of another kind."""
        rows = KINDS[self.kind].read(response)
        self._pages.update(all=1, found=bool(rows))
        if self.is_of_lists and not rows:  # such a crawl visits only what should be a list
            response.left_out["page with no list"] = 1
        if rows:
            self._to_describe = 0
        elif self._to_describe:
            self._to_describe -= 1
            self._seemed[_description(response)] += 1
        return rows

    def identities(self, response: Response) -> list[str]:
        """Texts of which another page has one only if it gives the same product or article.

        One is by its address, which the site gives to all its copies. The other is by all that
        is known of it, for sites that give none.
        """
        rows = [] if self.is_of_lists else KINDS[self.kind].read(response)
        if not rows:
            return []
        url = rows[0].pop("url")
        name, *facts = rows[0].values()
        # A name and a price, or a title and a day, are not enough to tell two things apart.
        if rows[0].get("sku") or rows[0].get("gtin"):
            text = None
        else:
            text = response.metadata.description if rows[0].get("image") else _main_text(response)
        return [repr((url, name)), repr((urls.host_of(url), name, facts, text))]

    def warnings(self) -> list[str]:
        """For the end of a crawl that found nothing: what the pages were, and what to try."""
        if self._pages["found"] or not self._pages["all"]:
            return []
        seemed = ", ".join(counted(count, noun) for noun, count in self._seemed.most_common())
        pages, described = self._pages["all"], self._seemed.total()
        whole = "It" if pages == 1 else "They"
        subject = whole if described == pages else f"The first {described}"
        return [
            f"warning: no {KINDS[self.kind].noun} was found on {counted(pages, 'page')}. "
            f"{subject} seemed to be: {seemed}. Try: {'; '.join(self._remedies())}."
        ]

    def _remedies(self) -> list[str]:
        remedies = ["--render auto"] if self._seemed[_SHELL] else []
        remedies += [f"--extract {name}" for name, kind in KINDS.items() if self._seemed[kind.noun]]
        if self.is_of_lists:
            remedies.append("starting from the page that has the list")
        elif self._seemed["list"]:
            remedies.append("letting the crawl reach the pages that the lists link to")
        return [*remedies, "selectors, with --field or chaser learn"]


def _main_text(response: Response) -> str:
    return plain_text(response._parsed.main_tree.children)


def _description(response: Response) -> str:
    left_out = dict(response.left_out)
    try:
        noun = next((kind.noun for kind in KINDS.values() if kind.read(response)), None)
        is_shell = shells.is_shell(response._root) and shells.is_plainly_waiting(response._root)
        return noun or (_SHELL if is_shell else _OTHER)
    finally:  # what a reader that was not asked for cannot read is no loss
        response.left_out.clear()
        response.left_out.update(left_out)
