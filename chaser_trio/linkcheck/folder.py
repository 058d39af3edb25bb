"""A folder of built HTML, answered for as a static host would, with no port opened.

Each file has one URL, to which its other spellings redirect, so that it is reported once.
"""

import mimetypes
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from chaser_trio import urls
from chaser_trio.errors import SettingsError
from chaser_trio.headers import Headers
from chaser_trio.net.network import Network
from chaser_trio.net.transport import HttpRequest, HttpResponse
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime import cleanup_scope, off_loop

PAGE_ENDINGS = (".html", ".htm", ".xhtml")

_ROOT = "http://folder.localhost/"  # private, so that links to this machine are checked too
_INDEXES = ("index.html", "index.htm")


class Folder:
    """A transport that reads the folder's files, and leaves all other URLs to the network."""

    def __init__(self, path: Path, network: Network) -> None:
        self._path, self._network = path, network

    def pages(self) -> list[str]:
        """The URL of each page, whether or not another links to it."""
        if not (found := sorted(map(self.url_of, self._page_files()))):
            raise SettingsError(f"{self._path} holds no HTML file")
        return found

    def url_of(self, file: Path) -> str:
        """The one URL of a file in the folder."""
        path = quote(os.fsencode(file.relative_to(self._path).as_posix()), safe="/!$&'()*+,;=:@[]")
        return _ROOT + (path.removesuffix(file.name) if file.name == _INDEXES[0] else path)

    def name_of(self, url: str) -> str:
        """A URL in the folder as the path of its file. Any other stays as it is."""
        if not url.startswith(_ROOT):
            return url
        url, mark, fragment = url.partition("#")
        path = _path_in(url)
        name = os.fsencode(self._file(path) or self._path / path).decode(errors="replace")
        return name + mark + fragment

    async def send(self, request: HttpRequest) -> HttpResponse:
        """Answer from the folder, or over a connection of the request's own."""
        if request.url.startswith(_ROOT):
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

    def _file(self, path: str) -> Path | None:
        if ".." in Path(path).parts:
            return None
        named = self._path / path
        files = [] if path.endswith("/") or not path else [named, Path(f"{named}.html")]
        return next(filter(os.path.isfile, files + [named / name for name in _INDEXES]), None)

    def _answer(self, request: HttpRequest) -> HttpResponse:
        path = _path_in(request.url)
        file = self._file(path)
        if file is None or path == "robots.txt":  # which is about the published site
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


def _path_in(url: str) -> str:
    return os.fsdecode(unquote_to_bytes(url.removeprefix(_ROOT).partition("?")[0])).lstrip("/")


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
