"""What is missing from a job's result and why, in sentences for someone at the live view."""

from chaser_trio import diagnosis
from chaser_trio.api.models import CrawlRequest
from chaser_trio.stats import Stats
from chaser_trio.urls import without_password

_EXPLANATIONS = {
    "robots.txt": "The site's robots.txt forbids crawlers to fetch this.",
    "robots.txt unavailable": "The site's robots.txt gives an error, which forbids all crawling.",
    "mime type": "The URL is not an HTML page.",
    "private address": "The URL leads to a private address, and the server has no --allow-private.",
    "not a sitemap": "The URL is not a sitemap.",
    "HTTP 401": "The site wants a password. Write it in the URL: https://user:password@host/",
    "HTTP 403": "The site refuses the crawler. It may want a login.",
    "dns": "There is no host of that name.",
    "connect": "Nothing answers at that address.",
    "tls": "The site's certificate or encryption cannot be trusted.",
}


def problems(request: CrawlRequest, stats: Stats) -> list[str]:
    """For a job that is not under way. Until then, any page may be the one that matches."""
    if nothing := diagnosis.nothing_fetched(stats):
        reasons = [*stats.failed, *stats.skipped]
        return [_sentence(nothing), *(_EXPLANATIONS[r] for r in reasons if r in _EXPLANATIONS)]
    found = [diagnosis.left_out(stats), *diagnosis.empty_fields(stats)]
    if no_items := diagnosis.no_items(stats):
        found.append(f"{no_items}: nothing matches {request.each!r}" if request.each else no_items)
    return [_sentence(problem) for problem in found if problem]


def _sentence(text: str) -> str:
    text = " ".join(map(without_password, text.split(" ")))
    return text[0].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
