"""Reaching a Redis server or cluster: its address, a crawl's keys, and errors in plain words."""

import hashlib
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from chaser_trio.errors import SettingsError, StateError
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.runtime.tasks import nursery

with needs_extra("redis", "A redis:// state"):
    import coredis
    from coredis import exceptions as errors
    from coredis._concurrency import QueueFull
    from coredis.connection import TCPLocation
    from coredis.retry import NoRetryPolicy

Client = coredis.Redis[str] | coredis.RedisCluster[str]
_FromUrl = Callable[..., coredis.Redis[Any] | coredis.RedisCluster[Any]]

FORMAT = 3
ANSWER_SECONDS = 10
CONNECT_SECONDS = 5

WORKER_SCRIPT = (
    *("base", "records", "caller", "hosts", "requests"),
    *("memory", "workers", "parts", "migration", "exchange"),
)
READER_SCRIPT = ("base", "records", "reader")

_TEMPORARY_ERRORS = (
    TimeoutError,
    errors.ConnectionError,
    errors.RedisClusterError,
    errors.ReadOnlyError,
    errors.UnblockedError,  # a primary that becomes a replica ends its blocking reads
)
_TEMPORARY_REPLIES = ("BUSY", "LOADING", "MASTERDOWN", "MISCONF", "NOREPLICAS")


class Unavailable(StateError):
    """Redis cannot be reached or cannot write, for now."""


class Server:
    """A Redis server or cluster, as a state's URL names it."""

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
        options = {name: values[0] for name, values in parse_qs(parts.query).items()}
        if parts.scheme == "rediss" and options.get("ssl_cert_reqs") != "none":
            # coredis checks no name unless told to. Of two values it takes the first, the user's.
            self._url = parts._replace(query=f"{parts.query}&ssl_check_hostname=true").geturl()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        """A client, of the kind that the server turns out to need."""
        if self._is_cluster is None:
            async with self._connected(coredis.Redis.from_url) as client:
                with self.translated():
                    about = await client.info()
            if "sentinel_masters" in about:
                raise self._sentinel_error()
            self._is_cluster = bool(about.get("cluster_enabled"))
        cluster = partial(
            coredis.RedisCluster.from_url,
            startup_nodes=[self._location],
            skip_full_coverage_check=True,  # it needs CONFIG, and a crawl lives in one slot
        )
        async with self._connected(
            cluster if self._is_cluster else coredis.Redis.from_url
        ) as client:
            yield client

    @asynccontextmanager
    async def _connected(self, from_url: _FromUrl) -> AsyncIterator[Client]:
        # A nursery unwraps what the client's own task group wraps, and changes nothing else.
        async with nursery(), AsyncExitStack() as stack:
            with self.translated():
                client = self._client(from_url)
                try:
                    await stack.enter_async_context(client)
                except ExceptionGroup as group:
                    raise group.exceptions[0] from None
            yield client

    def _client(self, from_url: _FromUrl) -> Client:
        try:
            return from_url(
                self._url,
                decode_components=True,
                decode_responses=True,
                connect_timeout=CONNECT_SECONDS,
                stream_timeout=ANSWER_SECONDS,
                retry_policy=NoRetryPolicy(),
            )
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"an option in the URL of {self.name} is wrong: {error}") from None

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Turn the client's errors into `Unavailable` if they are temporary, else `StateError`."""
        try:
            yield
        except errors.AuthenticationError:
            raise StateError(f"{self.name} wants another user name or password") from None
        except errors.AuthorizationError as error:
            raise StateError(f"the user's ACL on {self.name} is too narrow: {error}") from None
        except QueueFull:  # a cluster's pool can miscount connections that die together
            raise Unavailable(f"lost the connection to {self.name}") from None
        except (errors.RedisError, OSError) as error:
            cause = _root_cause(error)
            if cause.startswith("unknown command 'SELECT'"):  # which comes before any INFO
                raise self._sentinel_error() from None
            if isinstance(error, _TEMPORARY_ERRORS) or str(error).startswith(_TEMPORARY_REPLIES):
                raise Unavailable(f"cannot reach {self.name}: {cause}") from None
            raise StateError(f"cannot use {self.name}: {cause}") from None

    def _sentinel_error(self) -> StateError:
        return StateError(
            f"{self.name} is a Redis Sentinel, which holds no data: give the primary's address, "
            "which the Sentinel's command SENTINEL MASTERS shows"
        )

    def check_format(self, meta: Mapping[str, str]) -> int:
        """The crawl's format. One that a later version wrote is refused."""
        if (found := int(meta.get("format", FORMAT))) > FORMAT:
            raise StateError(
                f"the crawl in {self.name} has format {found}, and this version reads up to "
                f"{FORMAT}; upgrade chaser-trio"
            )
        return found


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
        self._text, self._sha = text, hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()
        self._keys = [key_of(job_name, "meta")]

    async def run(self, client: Client, *arguments: str) -> Any:
        """Run the script, loading it if the server does not have it."""
        try:
            answer = await client.evalsha(self._sha, self._keys, arguments)
        except errors.NoScriptError:  # EVAL loads it on the one node that needs it
            answer = await client.eval(self._text, self._keys, arguments)
        return json.loads(str(answer))


def key_of(job_name: str, name: str) -> str:
    """The braces make a hash tag, which keeps a crawl's keys on one node of a cluster."""
    return f"chaser:{{{quote(job_name, safe='', errors='surrogateescape')}}}:{name}"


async def job_names(client: Client) -> list[str]:
    """The names of the crawls on a server, in order."""
    keys = {key async for key in client.scan_iter(match="chaser:{*}:meta", count=10_000)}
    return sorted(unquote(key[key.index("{") + 1 : key.index("}")]) for key in keys)
