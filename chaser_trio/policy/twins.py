"""A host's twin is its name with or without `www.`. Many sites link to only one of the two."""

from collections.abc import Iterable, Sequence

from chaser_trio import urls


def twin_of(host: str) -> str:
    """The host with `www.` put on, or taken off."""
    bare = urls.without_www(host)
    return f"www.{host}" if bare == host else bare


def links_only_to_twin(page: str, links: Iterable[str]) -> bool:
    """Whether the page links to its host's twin, and to no other page on its own host."""
    host, itself = urls.host_of(page), urls.canonical(page)
    linked = {urls.host_of(url) for url in links if urls.canonical(url) != itself}
    return host not in linked and twin_of(host) in linked


def on_twin(page: str, links: Sequence[str]) -> list[str]:
    """Spell links to the page's host with its twin, and leave out those to the page itself."""
    host = urls.host_of(page)
    twin, path = twin_of(host), _path_of(page)
    moved = (
        url.replace(f"//{host}", f"//{twin}", 1) if urls.host_of(url) == host else url
        for url in links
    )
    return [url for url in moved if not (urls.host_of(url) == twin and _path_of(url) == path)]


def _path_of(url: str) -> str:
    return urls.canonical(url)[len(urls.origin_of(url)) :]
