"""The columns that `chaser crawl` adds for `--markdown` and `--sections`."""

from collections.abc import Sequence

import attrs

from chaser_trio.errors import SettingsError
from chaser_trio.extract.query.selector import check_css
from chaser_trio.extract.text.sections import check_max_chars
from chaser_trio.items.storable import JsonValue
from chaser_trio.response import Response
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.stats import counted
from chaser_trio.trappers.tally import Tally


@attrs.define(kw_only=True)
class MarkdownRows:
    """Reads pages, and counts those on which it finds nothing. A mistake raises a `ChaserError`."""

    content: Sequence[str] = ()
    drop: Sequence[str] = ()
    sections: bool = False
    max_chars: int | None = None
    _pages: Tally = attrs.field(factory=Tally, init=False)  # "all", "empty" and "empty documents"
    _matched: Tally = attrs.field(factory=Tally, init=False)  # pages, by query

    def __attrs_post_init__(self) -> None:
        for query in (*self.content, *self.drop):
            check_css(query)
        check_max_chars(self.max_chars, "--max-chars")
        if self.max_chars and not self.sections:
            raise SettingsError("--max-chars cuts sections further, so it needs --sections")
        with needs_extra("text", "Markdown"):
            import turbohtml  # noqa: F401

    def of(self, response: Response) -> list[dict[str, JsonValue]]:
        """The columns of the page's one row, or of a row for each section."""
        css, drop = ",".join(self.content) or None, ",".join(self.drop) or None
        if is_document := not response.is_html:
            css = drop = None  # they were written for the site's pages
        rows: list[dict[str, JsonValue]]
        if self.sections:
            sections = response.sections(css, drop=drop, max_chars=self.max_chars)
            rows = [
                {"url": s.url, "id": s.id, "headings": s.headings, "markdown": s.markdown}
                for s in sections
            ]
        else:
            rows = [{"markdown": response.markdown(css, drop=drop)}]
        if is_document:
            self._pages["empty documents"] += not any(row["markdown"] for row in rows)
            return rows
        matched = [query for query in {*self.content, *self.drop} if response.css(query)]
        self._pages["all"] += 1
        self._matched.update(matched)
        if not self.content or any(query in matched for query in self.content):
            self._pages["empty"] += not any(row["markdown"] for row in rows)
        return rows

    def warnings(self, *, saw_all: bool = True) -> list[str]:
        """For the end of the crawl. What is dropped need not be on every page, but on some.

        So that can be judged only by a run that `saw_all` pages.
        """
        total, empty = self._pages["all"], self._pages["empty"]
        unmatched = [("--content", q) for q in self.content if self._matched[q] < total]
        unmatched += [
            ("--drop", q) for q in self.drop if saw_all and total and not self._matched[q]
        ]
        pages = counted(total, "page")
        lines = [
            f"warning: {flag} {query!r} matched nothing on "
            f"{total - self._matched[query]:,} of {pages}"
            for flag, query in unmatched
        ]
        if empty:
            lines.append(f"warning: there was no text to keep on {empty:,} of {pages}")
        if blank := self._pages["empty documents"]:
            lines.append(f"warning: there was no text in {counted(blank, 'document')}")
        return lines
