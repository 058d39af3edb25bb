"""Reaching a Redis server or cluster: its address, a crawl's keys, and errors in plain words."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from chaser_trio.errors import SettingsError, StateError
from chaser_trio.extras import needs_extra
from chaser_trio.runtime import nursery

with needs_extra("redis", "A redis:// state"):
    import coredis
    from coredis import exceptions as errors
    from coredis._concurrency import QueueFull
    from coredis.connection import TCPLocation
    from coredis.retry import NoRetryPolicy

Client = coredis.Redis[str] | coredis.RedisCluster[str]

FORMAT = 1
ANSWER_SECONDS = 10
CONNECT_SECONDS = 5

WORKER_SCRIPT = ("base", "records", "caller", "hosts", "tickets", "memory", "workers", "exchange")
READER_SCRIPT = ("base", "records", "reader")

_AWAY = (TimeoutError, errors.ConnectionError, errors.RedisClusterError, errors.ReadOnlyError)
_AWAY_REPLIES = ("BUSY", "LOADING", "MASTERDOWN", "MISCONF", "NOREPLICAS")


class Away(StateError):
    """Redis cannot be reached or cannot write, for now."""


class Server:
    def __init__(self, url: str) -> None:
        self._url = url
        self._is_cluster: bool | None = None
        try:
            parts = urlsplit(url)
            port, database = parts.port or 6379, int(parts.path.strip("/") or 0)
            if not parts.hostname or "@" in parts.query + parts.fragment:
                raise ValueError
        except ValueError:
            raise SettingsError(
                "the state's URL must look like redis://:PASSWORD@HOST:PORT/0, "
                "with any / ? # or @ in the password percent-encoded"
            ) from None
        self._location = TCPLocation(parts.hostname, port)
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self.name = f"{parts.scheme}://{host}:{port}/{database}"  # without the password
        self.options = {name: values[0] for name, values in parse_qs(parts.query).items()}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        if self._is_cluster is None:
            async with self._connected(coredis.Redis) as client:
                with self.translated():
                    self._is_cluster = bool((await client.info("cluster"))["cluster_enabled"])
        cluster = partial(self._connected, coredis.RedisCluster, startup_nodes=[self._location])
        async with cluster() if self._is_cluster else self._connected(coredis.Redis) as client:
            yield client

    @asynccontextmanager
    async def _connected(self, kind: Any, **options: Any) -> AsyncIterator[Client]:
        # A nursery unwraps what the client's own task group wraps, and changes nothing else.
        async with nursery(), AsyncExitStack() as stack:
            with self.translated():
                client = self._client(kind, **options)
                try:
                    await stack.enter_async_context(client)
                except ExceptionGroup as group:
                    raise group.exceptions[0] from None
            yield client

    def _client(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_url(
                self._url,
                decode_components=True,
                decode_responses=True,
                connect_timeout=CONNECT_SECONDS,
                stream_timeout=ANSWER_SECONDS,
                retry_policy=NoRetryPolicy(),
                **options,
            )
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"an option in the URL of {self.name} is wrong: {error}") from None

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except errors.AuthenticationError:
            raise StateError(f"{self.name} wants another user name or password") from None
        except QueueFull:  # a cluster's pool can miscount connections that die together
            raise Away(f"lost the connection to {self.name}") from None
        except (errors.RedisError, OSError) as error:
            cause = _root_cause(error)
            if isinstance(error, _AWAY) or str(error).startswith(_AWAY_REPLIES):
                raise Away(f"cannot reach {self.name}: {cause}") from None
            raise StateError(f"cannot use {self.name}: {cause}") from None

    def check_format(self, meta: Mapping[str, str]) -> None:
        if (found := int(meta.get("format", FORMAT))) > FORMAT:
            raise StateError(
                f"the crawl in {self.name} has format {found}, and this version reads up to "
                f"{FORMAT}; upgrade chaser-trio"
            )


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or next(iter(getattr(error, "exceptions", ())), None):
        if not (str(inner) or isinstance(inner, TimeoutError)):
            break
        error = inner
    return " ".join(str(error).split()) or "no answer"


class Script:
    """Some files of `lua/`, joined, for one crawl. It takes text, and answers in JSON."""

    def __init__(self, parts: tuple[str, ...], job_name: str) -> None:
        folder = files(__package__) / "lua"
        text = "\n".join((folder / f"{part}.lua").read_text("utf-8") for part in parts)
        self._script: Any = coredis.commands.Script(script=text)
        self._keys = [key_of(job_name, "meta")]

    async def run(self, client: Client, *arguments: str) -> Any:
        try:
            answer = await client.evalsha(self._script.sha, self._keys, arguments)
        except errors.NoScriptError:  # EVAL loads it on the one node that needs it
            answer = await client.eval(self._script.script, self._keys, arguments)
        return json.loads(str(answer))


def key_of(job_name: str, shelf: str) -> str:
    """The braces make a hash tag, which keeps a crawl's keys on one node of a cluster."""
    return f"chaser:{{{quote(job_name, safe='', errors='surrogateescape')}}}:{shelf}"


async def job_names(client: Client) -> list[str]:
    keys = {key async for key in client.scan_iter(match="chaser:{*}:meta", count=10_000)}
    return sorted(unquote(key[key.index("{") + 1 : key.index("}")]) for key in keys)
