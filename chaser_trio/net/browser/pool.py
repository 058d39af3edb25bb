"""What a user may say about the browser."""

from collections.abc import Iterable, Mapping

import attrs

from chaser_trio.errors import SettingsError

MAX_PIXELS = 16_384

_BLOCKABLE = ("image", "media", "font", "stylesheet", "script", "xhr", "websocket")


def _kinds(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset([kinds] if isinstance(kinds, str) else kinds)


def _size(size: Iterable[int] | Mapping[str, int]) -> tuple[int, int]:
    match size:
        case [int(width), int(height)] | {"width": int(width), "height": int(height)}:
            if 0 < width <= MAX_PIXELS and 0 < height <= MAX_PIXELS:
                return width, height
    raise SettingsError(f"viewport of a BrowserPool is (width, height), each 1 to {MAX_PIXELS:,}")


@attrs.frozen(kw_only=True)
class BrowserPool:
    """Configures the browser. It is a value of the setting `browser`."""

    max_pages: int = 8
    """How many pages may be open at once. Other requests wait for one, untimed."""
    recycle_after: int = 50
    """A page is closed and replaced after it has rendered so many requests."""
    block: frozenset[str] = attrs.field(
        default=frozenset({"image", "media", "font"}), converter=_kinds
    )
    """The kinds of resource that are never fetched, out of image, media, font, stylesheet,
    script, xhr and websocket. Images and fonts are fetched all the same for a screenshot."""
    headless: bool = True
    """False shows each page in a window, which needs a display."""
    viewport: tuple[int, int] = attrs.field(default=(1280, 720), converter=_size)
    """The width and the height of a page's window, in CSS pixels."""
    sandbox: bool | None = None
    """Whether pages run in Chromium's sandbox. True demands it, even of root, who cannot have
    it. By default the setting `browser_sandbox` decides."""

    def __attrs_post_init__(self) -> None:
        for name in ("max_pages", "recycle_after"):
            if not isinstance(count := getattr(self, name), int) or count < 1:
                raise SettingsError(f"{name} of a BrowserPool must be a whole number, 1 or more")
        if not (isinstance(self.headless, bool) and isinstance(self.sandbox, bool | None)):
            raise SettingsError("headless and sandbox of a BrowserPool are True or False")
        for kind in self.block.difference(_BLOCKABLE):
            raise SettingsError(
                f"a BrowserPool cannot block {kind!r}, only {', '.join(_BLOCKABLE)}"
            )
