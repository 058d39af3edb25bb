"""One try at a download: the body goes to its part as it comes, once it has outgrown a buffer.

A part only ever holds the start of one version of the file. Bytes are added to it only from a 206
that has the same validators and length, and that begins with the bytes that the part ends with.
"""

from collections.abc import Awaitable, Callable, MutableMapping
from functools import partial
from typing import TypeVar, TypeVarTuple

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from chaser_trio.downloads import packed, ranges
from chaser_trio.downloads.part import Hash, JournalEntry, Part, PartWriter, Unwritten
from chaser_trio.downloads.ranges import FileVersion
from chaser_trio.errors import OutputError
from chaser_trio.extract.content import HTML_TYPES, declared_type
from chaser_trio.frontier.keys import digest
from chaser_trio.frontier.queued import AttemptState
from chaser_trio.headers import Headers
from chaser_trio.net.decoding import Decoder
from chaser_trio.net.timer import Timer
from chaser_trio.net.transport import Expired, HttpRequest, HttpResponse, Sender
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.file_links import unsigned
from chaser_trio.runtime.disk import writing_to
from chaser_trio.runtime.tasks import nursery, off_loop
from chaser_trio.settings.fields import Settings

T = TypeVar("T")
Args = TypeVarTuple("Args")

HELD_BYTES = 256 << 10  # of a body, before the first are written
QUEUED_BYTES = 2 << 20  # that wait for the disk, before the socket is made to wait
PAGE_BYTES = 1 << 20  # a body up to this size may be a login page
_PAGE_TYPES = (*HTML_TYPES, "application/json", "text/plain", "")
_VERIFIED_AT_ONCE = 32 << 20  # between two chances to be cancelled


class Transfer:
    """Streams one response into a part. It is the `Sink` of its own request.

    `hashes` has the running hash of each part that this process wrote, by its digest, so that a
    retry need not read the part again.
    """

    _group: TaskGroup

    def __init__(
        self,
        settings: Settings,
        state: AttemptState,
        timer: Timer,
        hashes: MutableMapping[str, Hash],
    ) -> None:
        self._settings, self._timer, self._hashes = settings, timer, hashes
        self._writer = PartWriter(Part(state.part))
        self._may_have_bytes = state.was_begun or state.most_kept > 0
        self._saved = JournalEntry.loads(state.saved).version if state.saved else FileVersion()
        self.unwritten: Unwritten | None = None
        self._urls: tuple[str, ...] = ()  # of the request, and of those that led to it
        self._own_coding = ""
        self._outer_decoder: Decoder | None = None
        self.kept = 0  # the part's size, if this try has added to it and it can be resumed
        self._size_at_start = 0
        self._can_resume = False
        self._overlap = b""  # the end of the part, which a 206 must repeat and has not yet
        self._version: FileVersion | None = None  # once a response is accepted
        self._starts_over = self._must_truncate = False
        self._position, self._stop = 0, settings.max_file_bytes
        self._first_bytes = bytearray()
        self._queue: list[bytes] = []
        self._queued_bytes = self.unreported = 0
        self._is_writing = False
        self._has_room: anyio.Event | None = None

    async def send(self, sender: Sender, request: HttpRequest) -> HttpResponse:
        """As `sender.send`. Raises `OutputError` if the disk fails.

        If the response has the file, that is then `unwritten`, or whole and synced in its part.
        """
        try:
            if self._may_have_bytes:
                with self._timer.paused():
                    await self._verify_part()
            return await self._exchange(sender, self._with_range(request))
        finally:
            self._writer.close()
            entry = self._writer.entry
            if entry.version.validator and not entry.is_whole:
                self._hashes[self._writer.hash.hexdigest()] = self._writer.hash
                is_same_file = not (self._starts_over and self._size_at_start)
                if is_same_file and self._can_resume and entry.size > self._size_at_start:
                    self.kept = entry.size

    async def _verify_part(self) -> None:
        writer = self._writer
        await self._on_disk(writer.open)
        if known := self._hashes.pop(writer.entry.sha256, None):
            writer.trust(known)
        while writer.entry.size and not await self._on_disk(writer.verify, _VERIFIED_AT_ONCE):
            pass
        self._size_at_start = writer.entry.size
        if self._size_at_start:
            self._overlap = await self._on_disk(writer.tail, ranges.overlap(self._size_at_start))

    def _with_range(self, request: HttpRequest) -> HttpRequest:
        headers = request.headers.without(["range", "if-range"]) | {"Accept-Encoding": "identity"}
        self._can_resume = request.method == "GET"  # RFC 9110, 14.2
        self._urls = (request.url, *request.redirected_from[:1])
        # A validator holds for one URL. Another file, to which the link now leads, may be older.
        source = self._saved.source
        if self._can_resume and (source == self._source if source else len(self._urls) == 1):
            headers |= self._saved.conditions
        validator = self._writer.entry.version.validator
        if self._size_at_start and validator and self._can_resume:
            headers |= {
                "Range": f"bytes={self._size_at_start - len(self._overlap)}-",
                "If-Range": validator,
            }
        check = request.check and partial(self._check_session, request.check)
        return replace(request, headers=headers, sink=self, check=check, browser=None)

    @property
    def _source(self) -> str:
        return digest(unsigned(self._urls[0]))

    async def _check_session(
        self, check: Callable[[HttpResponse], Awaitable[None]], response: HttpResponse
    ) -> None:
        """Run the session's check, with the body only if that could be a login page."""
        if response.status in ranges.WITH_FILE:
            body = response.body or bytes(self._first_bytes)
            mime_type = declared_type(response.headers.get_list("content-type"))
            is_page = response.status != ranges.PARTIAL and mime_type in _PAGE_TYPES
            is_shown = is_page and len(body) <= PAGE_BYTES
            response = replace(response, body=body if is_shown else b"", body_dropped=not is_shown)
        await check(response)

    async def _exchange(self, sender: Sender, request: HttpRequest) -> HttpResponse:
        try:
            response = await self._receive(sender, request)
            if self._version:
                self._check_whole(self._version)
                if self._defers_writing:
                    self.unwritten = Unwritten.of(self._version, b"".join(self._queue))
                    await self._discard(part_too=False)
            elif response.status in ranges.REFUSED and "range" in request.headers:
                raise ranges.bad_range(f"the rest of the file was refused: HTTP {response.status}")
        except FetchError as error:
            if error.fault in (Fault.BAD_RANGE, Fault.FILE_TOO_LARGE):
                await self._discard(part_too=True)
            raise
        except Expired:
            await self._discard(part_too=self._starts_over and not self._must_truncate)
            raise
        except OutputError:
            await self._discard(part_too=False)
            raise
        finally:
            if self._queue or self._must_truncate:
                await self._write_queue()
        if not self._version:
            return response
        if not self.unwritten:
            await self._on_disk(self._writer.finish)
        return replace(response, body=b"", body_dropped=True)

    async def _discard(self, *, part_too: bool) -> None:
        self._queue, self._must_truncate = [], False
        if part_too:
            await self._on_disk(self._writer.start_over, FileVersion())

    async def _receive(self, sender: Sender, request: HttpRequest) -> HttpResponse:
        async with nursery() as self._group:
            response = await sender.send(request)
            # A sender that does not stream, such as a fake web, gives the body all at once.
            is_unseen = not (self._version or response.body_dropped)
            if is_unseen and self.accepts(response.status, response.headers):
                await self.write(response.body)
            self._timer.stop()
        return response

    # The sink

    @property
    def takes_encoded(self) -> bool:
        """Whether the content coding is part of the file."""
        return bool(self._own_coding)

    def accepts(self, status: int, headers: Headers) -> bool:
        """Whether the body is the file, or its rest. Raises `FetchError` if it cannot be used."""
        self._own_coding = packed.own_coding(self._urls, headers)
        headers = headers.without(["content-encoding"]) if self._own_coding else headers
        asked_from = self._size_at_start - len(self._overlap)
        if ranges.is_partial(status, headers, is_resumed=bool(self._size_at_start)):
            start, stop, length = ranges.range_of(headers)
            if start not in (0, asked_from):
                raise ranges.bad_range(f"the server sent another range, from byte {start:,}")
            kept = self._writer.entry.version if start else FileVersion.of(headers)
            kept = kept if start else replace(kept, length=None)
            version, self._stop = ranges.continued(kept, headers, length), stop
        elif status in ranges.WHOLE:
            version, start = FileVersion.of(headers), 0
            ranges.check_not_a_tail(self._writer.entry.version, version, asked_from)
        else:
            return False
        self._check_limit(version.length or 0)
        self._version, self._position = replace(version, source=self._source), start
        self._starts_over = self._must_truncate = not start
        self._overlap = self._overlap if start else b""
        self._timer.restart()
        return True

    async def write(self, piece: bytes) -> None:
        """Take the next decoded bytes, and wait if the disk has fallen behind."""
        if self._own_coding and self._version and not (self._position or self._outer_decoder):
            self._outer_decoder = packed.outer_decoder(self._own_coding, piece)
            if self._outer_decoder:
                self._version = replace(self._version, is_encoded=True, length=None)
        for each in self._outer_decoder.decode(piece) if self._outer_decoder else [piece]:
            await self._take(each)

    async def _take(self, piece: bytes) -> None:
        self._timer.restart()
        if self._starts_over and self._position <= PAGE_BYTES:
            self._first_bytes += piece[: PAGE_BYTES + 1]
        self._position += len(piece)
        self.unreported += len(piece)
        self._check_limit(self._position)
        if self._position > self._stop:
            raise ranges.bad_range("the server sent more than its Content-Range says")
        self._queue.append(piece := self._past_overlap(piece))
        self._queued_bytes += len(piece)
        if self._defers_writing:
            return
        if not self._is_writing:
            self._is_writing = True
            self._group.start_soon(self._keep_writing)
        if self._queued_bytes >= QUEUED_BYTES:
            self._has_room = anyio.Event()
            with self._timer.paused():
                await self._has_room.wait()

    def _past_overlap(self, piece: bytes) -> bytes:
        count = min(len(piece), len(self._overlap))
        if piece[:count] != self._overlap[:count]:
            raise ranges.bad_range("the rest of the file does not follow on from its start")
        self._overlap = self._overlap[count:]
        return piece[count:]

    def _check_limit(self, size: int) -> None:
        if size > (limit := self._settings.max_file_bytes):
            raise FetchError(Fault.FILE_TOO_LARGE, f"the file is over max_file_bytes ({limit:,})")

    def _check_whole(self, version: FileVersion) -> None:
        is_cut = self._outer_decoder and not self._outer_decoder.has_ended
        if is_cut or self._overlap or self._position < (version.length or 0):
            raise FetchError(Fault.NETWORK, "the response ended before the file did")

    # The disk

    @property
    def _defers_writing(self) -> bool:
        """Whether the body may still be small, or a login page that must not replace the part."""
        most = PAGE_BYTES if self._size_at_start else HELD_BYTES
        return self._must_truncate and self._position <= most

    async def _keep_writing(self) -> None:
        """A thread hashes and writes one batch while the next is received."""
        while self._queue:
            if self._has_room:
                self._has_room.set()
            await self._write_queue()
        self._is_writing = False

    async def _write_queue(self) -> None:
        pieces, self._queue, self._queued_bytes = self._queue, [], 0
        must_truncate, self._must_truncate = self._must_truncate, False
        with anyio.CancelScope(shield=True):  # they have left the queue, so they must be written
            await self._on_disk(self._store, pieces, self._version if must_truncate else None)

    def _store(self, pieces: list[bytes], new_version: FileVersion | None) -> None:
        if new_version:
            self._writer.start_over(new_version)
        self._writer.append(pieces)

    async def _on_disk(self, work: Callable[[*Args], T], *args: *Args) -> T:
        with writing_to(self._settings.files_dir):
            return await off_loop(work, *args)
