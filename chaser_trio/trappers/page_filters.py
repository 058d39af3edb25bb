"""The opt-in filters between a page and its callback. Each raises `Skip` with its own reason."""

from collections.abc import Awaitable, Callable

from chaser_trio.errors import Skip
from chaser_trio.extract import language, simhash
from chaser_trio.extract.links import Link
from chaser_trio.extract.prose import main_text
from chaser_trio.response import Failure, Response
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.trappers.canonical import Canonicals
from chaser_trio.trappers.options import Options

_DROPPED = "dropped "


class PageFilters:
    def __init__(self, options: Options, would_visit: Callable[[Link], Awaitable[bool]]) -> None:
        self._options = options
        self._canonicals = Canonicals(options, would_visit) if options.follow_canonical else None

    async def filter(self, response: Response, context: PageContext) -> None:
        options = self._options
        try:
            reads = options.languages or options.drop_near_duplicates
            text = main_text(response._root) if reads else ""
            if options.languages and not self._is_in_a_chosen_language(response, text):
                raise Skip("language")
        except Skip:
            await self.pass_over(context)
            raise
        if self._canonicals:
            await self._canonicals.filter(response, context)
        # A page with items written has passed before, and would now meet its own fingerprint.
        if options.drop_near_duplicates and not context.queued.state.written:
            fingerprint = fingerprint_of(response, text)
            if fingerprint and await _is_near_duplicate(fingerprint, context):
                raise Skip("near duplicate")

    async def pass_over(self, context: PageContext, failure: Failure | None = None) -> None:
        """Hear of a URL that ends without coming to `filter`."""
        if self._canonicals:
            await self._canonicals.pass_over(context, failure)

    def _is_in_a_chosen_language(self, response: Response, text: str) -> bool:
        found = language.language_of(text, declared=response.metadata.language)
        return found is None or found in self._options.languages


def fingerprint_of(response: Response, text: str) -> simhash.Fingerprint | None:
    headings = [response.metadata.title or "", *response.css("h1 ::text").getall()]
    return simhash.fingerprint(text, heading=" ".join(headings))


async def _is_near_duplicate(fingerprint: simhash.Fingerprint, context: PageContext) -> bool:
    """Enter the page in the index, and compare it with those that share one of its bands."""
    prefix, value = f"simhash {context.queued.provenance.trapper}", str(fingerprint)
    [identical] = await context.claim([([f"{prefix} {value}"], "")])
    if identical:  # kept out of the bands, which a thousand copies of one page would fill
        return True
    bands = [f"{prefix} {band}" for band in fingerprint.bands()]
    earlier = set((await context.claim([(bands, value)]))[0])
    kept = (e for e in earlier if not e.startswith(_DROPPED) and _DROPPED + e not in earlier)
    if not any(fingerprint.is_near(simhash.Fingerprint.parse(each)) for each in kept):
        return False
    # Or else its original, done again after a kill, would be dropped as a copy of this one.
    await context.claim([(bands, _DROPPED + value)])
    return True
