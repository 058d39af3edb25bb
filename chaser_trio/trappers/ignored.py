"""Attributes that look like options of a trapper but have no effect. Most are Scrapy's."""

import dis
import inspect
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType

from chaser_trio.settings.fields import FIELDS
from chaser_trio.trappers.trapper import Trapper

_AS_SETTING = {
    "depth_limit": "max_depth",
    "download_timeout": "timeout",
    "download_maxsize": "max_body_bytes",
    "max_concurrent_requests": "host_concurrency",
    **{name: name for name in FIELDS},
}
_INSTEAD = {
    "start": "start_requests, which may be async",
    "start_url": "start_urls, a list",
    "allowed_domain": "allowed_domains, a list",
    "handle_httpstatus_list": "handle_statuses",
    "handle_httpstatus_all": "handle_statuses = range(100, 600)",
    "closed": "close(self)",
    "from_crawler": "__init__ or open(self)",
    "update_settings": "custom_settings",
    "http_user": "user:password@ in the start URL",
    "parse_start_url": "parse_item, which gets the start pages too",
    "rules": "a CrawlTrapper",
    "sitemap_urls": "start_urls in a SitemapTrapper",
    "sitemap_rules": "rules in a SitemapTrapper",
    "sitemap_follow": "a SitemapTrapper's allow_patterns, which choose pages",
    "sitemap_filter": "a SitemapTrapper's allow_patterns or should_visit",
    **{name: f"custom_settings = {{{ours!r}: ...}}" for name, ours in _AS_SETTING.items()},
}


def ignored_attributes(trapper: Trapper) -> dict[str, str]:
    """Those that a trapper has and its own code never reads, each with what to use instead."""
    bases = type(trapper).__mro__
    ours = [base for base in bases if base.__module__.startswith("chaser_trio.")]
    theirs = [base for base in bases if base not in ours and base is not object]
    names = {name for owner in (trapper, *theirs) for name in vars(owner)} & _INSTEAD.keys()
    names = {name for name in names if not any(hasattr(base, name) for base in ours)}
    if any("start_requests" in vars(base) for base in theirs):
        names.discard("start")  # Scrapy advises both, for its old and new releases
    if names:
        for member in (member for base in bases for member in vars(base).values()):
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if inspect.isfunction(function):
                names -= set(_read_from_self(inspect.unwrap(function).__code__))
    return {name: _INSTEAD[name] for name in sorted(names)}


def _read_from_self(code: CodeType) -> Iterator[str]:
    for first, second in pairwise(dis.get_instructions(code)):
        loaded = first.argval[-1:] if isinstance(first.argval, tuple) else (first.argval,)
        if second.opname in ("LOAD_ATTR", "LOAD_METHOD") and loaded in (("self",), ("cls",)):
            yield second.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _read_from_self(constant)
