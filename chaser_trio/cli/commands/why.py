"""`chaser why`."""

from typing import Annotated

from cyclopts import Parameter

from chaser_trio import urls
from chaser_trio.cli.arguments.options import AsJson
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.arguments.state import StateFlags
from chaser_trio.cli.display.records import as_data, cause_of, name_of
from chaser_trio.cli.display.terminal import show, show_json
from chaser_trio.passes.ledger import passes_of
from chaser_trio.request import Request
from chaser_trio.state.reader import StateReader, UrlRecord, ancestors


def why(
    url: Annotated[str, Parameter(help="The URL to ask about.")],
    /,
    *,
    source: StateFlags | None = None,
    json: AsJson = False,
) -> int:
    """Tell what became of a URL, and which links led to it.

    Exits with 1 if the crawl has not met it.
    """
    url = Request(seed_url(url)).url
    key, route = urls.canonical(url), urls.route_of(url)

    async def explain(reader: StateReader) -> int:
        # A reader migrates nothing, so the key may be that of format 1, with a session id.
        entries = await reader.entries(key) or await reader.entries(urls.canonical_in_session(url))
        entries = [each for each in entries if urls.route_of(each.url) == route] or entries
        passes = await passes_of(reader)
        if json:
            requests = [
                as_data(each) | {"reached_through": [p.url for p in await ancestors(reader, each)]}
                for each in entries
            ]
            show_json({"url": url, "pass": len(passes) or 1, "requests": requests})
            return 0 if entries else 1
        if len(passes) > 1:
            show(f"in pass {passes[-1].number}, begun on {passes[-1].day}:")
        if not entries:
            show(key, "  not seen: it is no seed, and no page crawled so far links to it")
        for entry in entries:
            show(name_of(entry), f"  {_outcome(entry)}", *_chain(await ancestors(reader, entry)))
        return 0 if entries else 1

    return (source or StateFlags()).read(explain)


def _outcome(entry: UrlRecord) -> str:
    if entry.state == "redirected":
        return f"redirected{f' ({entry.status})' if entry.status else ''} to {entry.detail}"
    if entry.state == "done" and entry.detail:
        return f"done ({entry.status}): {entry.detail}"
    if cause := cause_of(entry):
        return f"{entry.state}: {cause}"
    return f"{entry.state} ({entry.status})" if entry.status else entry.state


def _chain(pages: list[UrlRecord]) -> list[str]:
    if not pages:
        return ["  it is a seed"]
    return ["  reached through, from its seed:"] + [
        f"    {name_of(page)}{'  (a redirect)' if page.state == 'redirected' else ''}"
        for page in pages
    ]
