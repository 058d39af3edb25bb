"""Whole pages as a WARC 1.1 archive."""

import re
from datetime import UTC, datetime
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.append_file import AppendFile
from chaser_trio.pipeline.stores.buffered import IfExists, Output
from chaser_trio.pipeline.stores.page_store import ResponseStore, StoredPage
from chaser_trio.pipeline.stores.parts import part_path
from chaser_trio.pipeline.stores.position import Position
from chaser_trio.version import VERSION

# Bodies arrive decoded, so whatever described their encoded bytes no longer holds.
_ENCODING_FIELDS = {
    "content-digest",
    "content-encoding",
    "content-length",
    "content-md5",
    "digest",
    "repr-digest",
    "transfer-encoding",
}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_INFO = {"software": f"chaser-trio/{VERSION}", "format": "WARC File Format 1.1"}


class WarcStore(ResponseStore):
    """Writes a response and a request record for each page, each gzipped if `path` ends in .gz.

    The archive is WARC 1.1. It holds the pages that reached their callback, and not the bytes on
    the wire, redirect hops or failures.

    - Bodies are decoded, and `Content-Length` is set to match. `Content-Encoding`,
      `Transfer-Encoding` and digest headers are left out. The status line always says HTTP/1.1.
    - A request record has only the method, the URL and `Host`, and `Set-Cookie` is left out. So no
      credential from a header or a form is archived, but a token in a URL is.
    - `WARC-Date` is the response's `fetched_at`.

    If the output has data that this crawl did not write, `if_exists` says whether to append to it,
    overwrite it or refuse it.
    """

    def _new_output(self, resume: Resume) -> "_WarcOutput":
        return _WarcOutput(part_path(self.path, resume.worker), durable=resume.durable)


class _WarcOutput(Output[StoredPage]):
    def __init__(self, path: Path, *, durable: bool) -> None:
        self._file = AppendFile(path, durable=durable)

    def restore(self, resume: Resume, if_exists: IfExists) -> None:
        self._file.restore(resume, if_exists)

    def write(self, records: list[StoredPage]) -> None:
        batch = BytesIO()
        warc = WARCWriter(batch, gzip=self._file.path.suffix.lower() == ".gz", warc_version="1.1")
        if not self._file.size:
            warc.write_record(warc.create_warcinfo_record(None, _INFO))
        for page in records:
            warc.write_request_response_pair(_request(warc, page), _response(warc, page))
        self._file.write([batch.getvalue()])

    def checkpoint(self) -> Position:
        return self._file.checkpoint()

    @property
    def keeps_old_data(self) -> bool:
        return self._file.keeps_old_data

    def succeeded(self) -> None:
        self._file.succeeded()

    def close(self) -> None:
        self._file.close()


class _Head(StatusAndHeaders):  # type: ignore[misc]
    """Header bytes as they came: warcio would percent-encode those outside ASCII."""

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        lines = [self.statusline, *(f"{name}: {value}" for name, value in self.headers), "", ""]
        head = "\r\n".join(re.sub(r"[\r\n]+", " ", line) for line in lines)
        self.headers_buff = head.encode("latin-1", "replace")


def _response(warc: WARCWriter, page: StoredPage) -> ArcWarcRecord:
    fields = [
        *page.headers.without(_ENCODING_FIELDS).without_credentials().pairs,
        ("Content-Length", str(len(page.body))),
    ]
    head = _Head(f"HTTP/1.1 {page.status} {_PHRASES.get(page.status, 'Unknown')}", fields)
    date = datetime.fromtimestamp(page.fetched_at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return warc.create_warc_record(
        _target(page),
        "response",
        BytesIO(page.body),
        len(page.body),
        http_headers=head,
        warc_headers_dict={"WARC-Date": date},
    )


def _request(warc: WARCWriter, page: StoredPage) -> ArcWarcRecord:
    """The method and the URL alone, since any header or body may hold a credential."""
    url = urlsplit(page.url)
    target = f"{url.path}?{url.query}" if url.query else url.path
    head = _Head(f"{page.method} {target} HTTP/1.1", [("Host", url.netloc)])
    return warc.create_warc_record(_target(page), "request", http_headers=head)


def _target(page: StoredPage) -> str:
    return page.url.partition("#")[0]
