"""The trapper that checks links. Every URL gets one GET, and only HTML bodies are read."""

from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from chaser_trio import urls
from chaser_trio.extract.content import HTML_TYPES
from chaser_trio.extract.links import Link
from chaser_trio.linkcheck.table import CheckedUrl
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import DUPLICATE
from chaser_trio.policy.scope import ANYWHERE
from chaser_trio.request import Callback, Request
from chaser_trio.response import Failure, Response
from chaser_trio.trappers.callbacks import Follow, PageContext
from chaser_trio.trappers.driver import Driver, driver_for
from chaser_trio.trappers.trapper import Trapper

# These say nothing about the link itself.
_INCONCLUSIVE = ("HTTP 429", "robots.txt unavailable", Fault.TOO_LARGE, Fault.NOT_CACHED)


class LinkChecker(Trapper):
    """The site is the host and port of `url`, and those that it redirects to."""

    name = "check"

    def __init__(self, url: str, *, external: bool = True) -> None:
        super().__init__(start_urls=[Request(url)], allowed_domains=[ANYWHERE] if external else [])
        self.external = external


class _CheckDriver(Driver):
    trapper: LinkChecker

    def mime_types(self) -> Mapping[Callback, Sequence[str]]:
        return {None: HTML_TYPES}

    async def handle(self, response: Response, context: PageContext) -> None:
        item = _checked(context, response.status)
        site = response.meta.get("site") or [_site_of(context.asked_for), _site_of(response.url)]
        if response.ok and response.is_html and not response.body_dropped:
            item["anchors"] = _anchors(response)
            if _site_of(response.url) in site:
                links = [
                    link
                    for link in response.all_links
                    if self.trapper.external or _site_of(link.url) in site
                ]
                item["links"] = _rows(links)
                targets = list({urls.without_fragment(link.url): None for link in links})
                refusal = context.link_refusal(response)
                await context.emit(
                    Follow(targets, options={"meta": {"site": site}}, refusal=refusal)
                )
        await context.emit(item)

    async def fail(self, failure: Failure, context: PageContext) -> None:
        if failure.reason == DUPLICATE:
            await context.emit(_checked(context, failure.status))
        elif not failure.skipped and failure.reason not in _INCONCLUSIVE:
            await context.emit(_checked(context, failure.status) | {"reason": failure.reason})


driver_for.register(LinkChecker, _CheckDriver)


def _checked(context: PageContext, status: int | None) -> CheckedUrl:
    queued = context.queued
    item = CheckedUrl(
        url=context.asked_for, landed=urls.without_fragment(queued.url), status=status
    )
    if not queued.provenance.followed:
        item["is_start"] = True
    if queued.state.history and "#" in queued.url:
        item["ignores_fragment"] = True  # the redirect's own takes its place
    return item


def _site_of(url: str) -> str:
    return url.split("/", 3)[2]


def _anchors(response: Response) -> list[str]:
    names = response.css("[id]::attr(id)").getall() + response.css("a::attr(name)").getall()
    # GitHub and its like prefix the anchors in users' text, and undo that with a script.
    names += [name.removeprefix("user-content-") for name in names]
    return list({unquote(name): None for name in names})


def _rows(links: Sequence[Link]) -> list[list[str]]:
    """The URL, the fragment that must name an anchor, and the text of each distinct link."""
    rows: dict[tuple[str, str], str] = {}
    for link in sorted(links, key=lambda link: not link.text):
        url, _, fragment = link.url.partition("#")
        fragment = fragment.partition(":~:")[0]  # what follows is text to highlight
        if fragment.lower() == "top" or fragment.startswith(("/", "!")):  # or a script's route
            fragment = ""
        rows.setdefault((url, fragment), link.text)
    return [[url, fragment, text] for (url, fragment), text in rows.items()]
