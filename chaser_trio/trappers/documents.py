"""What `CrawlTrapper.documents` adds to a crawl."""

import anyio
from msgspec import msgpack
from xxhash import xxh3_128

from chaser_trio.extract.documents import conversion, kinds
from chaser_trio.extract.documents.converted import Converted
from chaser_trio.headers import forbids_storing
from chaser_trio.net.cache.files import CacheFiles
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.settings.fields import Settings
from chaser_trio.trappers.callbacks import PageContext
from chaser_trio.version import VERSION

AT_ONCE = 2  # so that one slow file does not hold up the rest, and memory stays bounded


class Documents:
    """Converts the documents of one crawl, a few at a time. Its cache keeps the results."""

    def __init__(self) -> None:
        conversion.check_installed()
        self._turns = anyio.CapacityLimiter(AT_ONCE)
        self._files: CacheFiles | None = None

    async def convert(self, response: Response, context: PageContext) -> None:
        """Leaves any other response alone. Raises `Skip` for a document that cannot be read."""
        body = response._parsed
        if response.ok and not response.body_dropped and kinds.is_document(body):
            with context.waiting():
                body.read_as(await self._kept_or_new(response, context.scope.settings))

    async def _kept_or_new(self, response: Response, settings: Settings) -> Converted:
        both = (response.headers, response.request.headers)
        if not settings.cache_dir or any(map(forbids_storing, both)):
            return await self._new(response)
        files = self._files = self._files or CacheFiles(
            settings.cache_dir, max_bytes=settings.max_cache_bytes
        )
        source = _digest(response)
        if kept := await off_loop(files.read_derived, response.url, source):
            return msgpack.decode(kept, type=Converted)
        converted = await self._new(response)
        if settings.cache_mode != "offline":
            await off_loop(files.write_derived, response.url, source, msgpack.encode(converted))
        return converted

    async def _new(self, response: Response) -> Converted:
        async with self._turns:
            return await conversion.convert(response._parsed)


def _digest(response: Response) -> bytes:
    """Of all that the conversion of a URL's file depends on."""
    labels = (response.headers.get(name) for name in ("content-type", "content-disposition"))
    digest = xxh3_128(msgpack.encode([VERSION, *labels]))
    digest.update(response.body)
    return digest.digest()
