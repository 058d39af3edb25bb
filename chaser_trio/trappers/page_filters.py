"""The filters between a page and its callback. Each raises `Skip` with its own reason."""

from collections.abc import Awaitable, Callable

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.extract.links.link import Link
from chaser_trio.extract.text import language
from chaser_trio.extract.text.nodes import plain_text
from chaser_trio.extract.text.wiki_views import has_no_content
from chaser_trio.failure import Failure
from chaser_trio.response import Response
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.trappers.canonical import Canonicals
from chaser_trio.trappers.options import Options


class PageFilters:
    """No content, language, canonical and near-duplicate, in that order. Each must be asked for."""

    def __init__(self, options: Options, would_visit: Callable[[Link], Awaitable[bool]]) -> None:
        self._options = options
        self._canonicals = Canonicals(options, would_visit) if options.follow_canonical else None

    async def filter(self, response: Response, context: PageContext) -> None:
        """Raise `Skip` if the page is not to reach its callback."""
        options = self._options
        try:
            if (
                options.wants_text
                and context.queued.provenance.followed
                and has_no_content(response)
            ):
                raise Skip(reasons.NO_CONTENT)
            reads = options.languages or options.drop_near_duplicates
            text = plain_text(response._parsed.main_tree.children) if reads else ""
            if options.languages and not self._is_in_a_chosen_language(response, text):
                raise Skip(reasons.LANGUAGE)
        except Skip:
            await self.record_unfiltered(context)
            raise
        if self._canonicals:
            await self._canonicals.filter(response, context)
        # A page with items written has passed before, and would now meet its own fingerprint.
        compares = options.drop_near_duplicates and not context.queued.state.written
        if compares and await _is_near_duplicate(response, text, context):
            raise Skip(reasons.NEAR_DUPLICATE)

    async def record_unfiltered(self, context: PageContext, failure: Failure | None = None) -> None:
        """Hear of a URL that ends without coming to `filter`."""
        if self._canonicals:
            await self._canonicals.record_unfiltered(context, failure)

    def _is_in_a_chosen_language(self, response: Response, text: str) -> bool:
        found = language.language_of(text, declared=response.metadata.language)
        return found is None or found in self._options.languages


async def _is_near_duplicate(response: Response, text: str, context: PageContext) -> bool:
    """By a page's main text, under its title and `h1`."""
    from chaser_trio.extract.text import simhash
    from chaser_trio.trappers.near_duplicates import is_near_duplicate

    headings = [response.metadata.title or "", *response.css("h1 ::text").getall()]
    fingerprint = simhash.fingerprint(text, heading=" ".join(headings))
    if fingerprint is None:
        return False
    return await is_near_duplicate(fingerprint, context, subject=_product_on(response))


def _product_on(response: Response) -> str:
    """Products may share all of their main text, and differ only in a box beside it."""
    found = response.product
    return repr((found.name, found.sku, found.gtin, found.price)) if found else ""
