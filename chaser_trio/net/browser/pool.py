"""What a user may say about the browser."""

from collections.abc import Iterable

import attrs

from chaser_trio.errors import SettingsError

_BLOCKABLE = ("image", "media", "font", "stylesheet", "script", "xhr", "websocket")


def _kinds(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset([kinds] if isinstance(kinds, str) else kinds)


@attrs.frozen(kw_only=True)
class BrowserPool:
    """Configures the browser. Give it to `Engine(browser=...)`."""

    max_pages: int = 8
    """How many pages may be open at once. Other requests wait for one, untimed."""
    recycle_after: int = 50
    """A page is closed and replaced after it has rendered so many requests."""
    block: frozenset[str] = attrs.field(
        default=frozenset({"image", "media", "font"}), converter=_kinds
    )
    """The kinds of resource that are never fetched, out of image, media, font, stylesheet,
    script, xhr and websocket. Images and fonts are fetched all the same for a screenshot."""

    def __attrs_post_init__(self) -> None:
        for name in ("max_pages", "recycle_after"):
            if not isinstance(count := getattr(self, name), int) or count < 1:
                raise SettingsError(f"{name} of a BrowserPool must be a whole number, 1 or more")
        for kind in self.block.difference(_BLOCKABLE):
            raise SettingsError(
                f"a BrowserPool cannot block {kind!r}, only {', '.join(_BLOCKABLE)}"
            )
