"""Which links a trapper leaves by the look of their URLs, and what it adds to the others."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote_plus, urlencode

import attrs

from chaser_trio import reasons

# No "js": /wiki/Node.js is a page.
NOT_PAGES = frozenset(
    "7z aac apk avi avif bin bmp bz2 css deb dmg doc docx eot epub exe flac flv gif gz ico iso jar "  # noqa: SIM905
    "jpeg jpg m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg ogv otf pdf png ppt pptx psd "
    "rar rpm svg tar tgz tif tiff ttf wav webm webp whl wmv woff woff2 xls xlsx xz zip zst".split()
)


def is_hidden_email(url: str) -> bool:
    """Cloudflare puts this in place of a `mailto:` link, and its script puts that back."""
    return url.partition("?")[0].endswith("/cdn-cgi/l/email-protection")


@attrs.frozen(kw_only=True)
class UrlRules:
    """Plain data, so that the frontier can apply it, and only to the links that are new to it."""

    allow: Sequence[re.Pattern[str]]
    deny: Sequence[re.Pattern[str]]
    endings: tuple[str, ...]
    extra_query: Mapping[str, object]
    missed: tuple[tuple[str, ...], str] = ((), "")  # endings that a user may miss, and their reason

    def refusal(self, url: str) -> str | None:
        """The reason for which the URL is not followed, if any."""
        if is_hidden_email(url):
            return reasons.EMAIL
        if self.denies(url) or (self.allow and not any(p.search(url) for p in self.allow)):
            return reasons.PATTERN
        path = url.partition("?")[0].lower()
        if not path.endswith(self.endings):
            return None
        endings, reason = self.missed
        return reason if path.endswith(endings) else reasons.EXTENSION

    def denies(self, url: str) -> bool:
        """Whether one of the patterns in `deny` is found in it."""
        return bool(self.deny) and any(pattern.search(url) for pattern in self.deny)

    def completed(self, url: str) -> str:
        """With those fields of the extra query that the URL does not have."""
        if not self.extra_query:
            return url
        url, mark, route = url.partition("#")
        path, _, query = url.partition("?")
        present = {unquote_plus(field.partition("=")[0]) for field in query.split("&")}
        missing = {name: value for name, value in self.extra_query.items() if name not in present}
        query = "&".join(filter(None, [query, urlencode(missing, doseq=True)]))
        return (f"{path}?{query}" if query else path) + mark + route
