"""A folder of built HTML, answered for as a static host would, with no port opened.

Each file has one URL, to which its other spellings redirect, so that it is reported once.
"""

import mimetypes
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from chaser_trio import urls
from chaser_trio.errors import SettingsError
from chaser_trio.headers import Headers
from chaser_trio.net.network import Network
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.tasks import cleanup_scope, off_loop

PAGE_ENDINGS = (".html", ".htm", ".xhtml")

_HOST = "http://folder.localhost/"  # private, so that links to this machine are checked too
_INDEXES = ("index.html", "index.htm")


class StaticSite:
    """A transport that reads the folder's files, and leaves all other URLs to the network.

    The folder lies at `base_path` on its host, where nothing else is found.
    """

    def __init__(self, path: Path, network: Network, base_path: str = "/") -> None:
        self._path, self._network = path, network
        self._base = "".join(f"{part}/" for part in unquote(base_path).split("/") if part)

    def pages(self) -> list[str]:
        """The URL of each page, whether or not another links to it."""
        if not (found := sorted(map(self.url_of, self._page_files()))):
            raise SettingsError(f"{self._path} holds no HTML file")
        return found

    def url_of(self, file: Path) -> str:
        """The one URL of a file in the folder."""
        name = self._base + file.relative_to(self._path).as_posix()
        path = quote(os.fsencode(name), safe="/!$&'()*+,;=:@[]")
        return _HOST + (path.removesuffix(file.name) if file.name == _INDEXES[0] else path)

    def name_of(self, url: str) -> str:
        """A URL in the folder as the path of its file, and one beside it as a path from `/`."""
        if not url.startswith(_HOST):
            return url
        url, mark, fragment = url.partition("#")
        if (path := self._path_in(url)) is None:
            return f"/{url.removeprefix(_HOST)}{mark}{fragment}"
        name = os.fsencode(self._file(path) or self._path / path).decode(errors="replace")
        return name + mark + fragment

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Answer from the folder, or over a connection of the request's own."""
        if request.url.startswith(_HOST):
            return await off_loop(self._answer, request)
        transport = self._network.transport()
        try:
            return await transport.send(request)
        finally:
            with cleanup_scope():
                await transport.aclose()

    async def aclose(self) -> None:
        """Nothing stays open."""

    def _page_files(self) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            raise SettingsError(f"cannot read {error.filename}: {error.strerror}")

        for folder, _, names in os.walk(self._path, onerror=refuse):
            yield from (Path(folder, n) for n in names if n.lower().endswith(PAGE_ENDINGS))

    def _path_in(self, url: str) -> str | None:
        """The URL's path within the folder, or None if it lies outside the base path."""
        path = os.fsdecode(unquote_to_bytes(url.removeprefix(_HOST).partition("?")[0])).lstrip("/")
        return path[len(self._base) :].lstrip("/") if f"{path}/".startswith(self._base) else None

    def _file(self, path: str) -> Path | None:
        if ".." in Path(path).parts:
            return None
        named = self._path / path
        files = [] if path.endswith("/") or not path else [named, Path(f"{named}.html")]
        return next(filter(os.path.isfile, files + [named / name for name in _INDEXES]), None)

    def _answer(self, request: HttpRequest) -> HttpResponse:
        path = self._path_in(request.url)
        file = None if path is None else self._file(path)
        if file is None or request.url == f"{_HOST}robots.txt":  # which is about the published site
            return _response(404)
        if urls.canonical(location := self.url_of(file)) != urls.canonical(request.url):
            return _response(302, {"Location": location})
        headers = {"Content-Type": mimetypes.guess_type(file)[0] or "application/octet-stream"}
        if request.wants_body and not request.wants_body(200, Headers(headers)):
            return _response(200, headers)
        try:
            if file.stat().st_size > request.max_body_bytes:
                raise FetchError(Fault.TOO_LARGE)
            return _response(200, headers, file.read_bytes())
        except OSError:
            return _response(403)


def _response(
    status: int, headers: Mapping[str, str] = {}, body: bytes | None = None
) -> HttpResponse:
    return HttpResponse(
        status=status,
        headers=Headers({**headers, "Cache-Control": "no-store"}),
        body=body or b"",
        body_dropped=body is None,
        private=True,
    )
