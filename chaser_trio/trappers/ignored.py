"""Attributes that look like options of a trapper but have no effect. Most are Scrapy's."""

import inspect
import re
from contextlib import suppress

from chaser_trio.settings.fields import FIELDS
from chaser_trio.trappers.trapper import Trapper

_READ = re.compile(r"\b(?:self|cls)\.(\w++)(?! *(?::[^=\n]+)? =[^=]|=[^=])")  # and not assigned to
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
    source = "".join(map(_source_of_methods, bases)) if names else ""
    return {name: _INSTEAD[name] for name in sorted(names - set(_READ.findall(source)))}


def _source_of_methods(kind: type) -> str:
    """Method by method, since a notebook keeps no source for a class."""
    source = ""
    for member in vars(kind).values():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        with suppress(OSError, TypeError):
            source += inspect.getsource(function) if inspect.isfunction(function) else ""
    return source
