"""A polite web crawler on Trio and asyncio that loses nothing when it is killed.

This is the one list of public names. Each is imported on first use, so that a command pays only
for what it touches.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from chaser_trio.version import VERSION as __version__

_MODULES = {
    "crawl": ["Crawl"],
    "engine": ["Engine"],
    "errors": [
        "ChaserError",
        "CrawlIsOver",
        "InvalidRequest",
        "MissingExtra",
        "OutputError",
        "ProxiesExhausted",
        "Retry",
        "SelectorError",
        "SettingsError",
        "Skip",
        "StateError",
    ],
    "extract.links": ["Link"],
    "extract.loader": ["ItemLoader", "compose", "first", "join", "strip"],
    "extract.selector": ["Selector", "SelectorList"],
    "headers": ["Headers"],
    "item": ["Item"],
    "net.browser": ["BrowserPool"],
    "pipeline.csv_store": ["CsvStore"],
    "pipeline.db_store": ["DbStore"],
    "pipeline.filters": ["DuplicateFilter"],
    "pipeline.jsonl_store": ["JsonlStore"],
    "pipeline.page_store": ["PageStore"],
    "pipeline.pipeline": ["Pipeline"],
    "pipeline.stage": ["Resume", "Stage", "StatefulStage", "Store"],
    "pipeline.warc_store": ["WarcStore"],
    "policy.cookies": ["Cookie"],
    "policy.hooks": ["CookieJarHook", "RateLimitHook", "RobotsHook"],
    "policy.proxies": ["ProxyPool"],
    "policy.retry": ["RetryPolicy"],
    "request": ["Request"],
    "response": ["Failure", "Response"],
    "stats": ["Stats"],
    "trappers.crawl": ["CrawlTrapper"],
    "trappers.rules": ["Rule"],
    "trappers.sitemap": ["SitemapTrapper"],
    "trappers.trapper": ["Trapper"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["__version__", *_HOMES]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
