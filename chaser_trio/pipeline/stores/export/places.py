"""Where a finished file goes: a path, or an object in a bucket. All methods block."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast
from uuid import uuid4

from chaser_trio.errors import OutputError, SettingsError
from chaser_trio.pipeline.stores.position import digest
from chaser_trio.runtime.disk import sync_file, sync_folder
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.runtime.logs import Log

if TYPE_CHECKING:
    from obstore.store import ClientConfig, ObjectStore

_RETRIES = 5
_PART_BYTES = 5 << 20
_PARTS_AT_ONCE = 4
# obstore gives a request 30 s in all, which suits only those that carry no file.
_UPLOAD = {"timeout": "10m"}  # for each part: enough at 0.3 Mbit/s
_DOWNLOAD = {"timeout": "1d", "read_timeout": "30s"}
_VARIABLE_PREFIXES = {"s3": "AWS_", "gs": "GOOGLE_", "az": "AZURE_"}
_CLIENT_OPTION = re.compile(
    r"allow_(http|invalid_certificates)|(connect_|pool_idle_|read_)?timeout|http[12]_only"
    r"|http2_keep_alive_(interval|timeout|while_idle)|proxy_(url|ca_certificate|excludes)"
    r"|default_content_type|pool_max_idle_per_host|randomize_addresses|user_agent"
)


class PlaceVersion(NamedTuple):
    """Changes whenever a place's content does."""

    size: int
    tag: str


class Place(Protocol):
    """A local path or an object in a bucket. Its `str` is the whole path or URL."""

    @property
    def name(self) -> str:
        """The last part of the path."""

    @property
    def folder(self) -> Path:
        """A local folder for the lock, the spool and the draft."""

    def beside(self, name: str) -> "Place":
        """The place in the same folder that has this name."""

    def names_beside(self) -> list[str]:
        """The names in the same folder."""

    def remove(self) -> None:
        """Delete it, if it is there."""

    def check(self) -> None:
        """Raise if it could not be written."""

    def version(self) -> PlaceVersion | None:
        """The version of what is there, or None if there is nothing."""

    def get(self, scratch: Path) -> Path:
        """A local file with its content, which may be `scratch`."""

    def put(self, draft: Path) -> None:
        """Give it the content of a local file, whole or not at all."""


def place_of(target: str | os.PathLike[str]) -> Place:
    """The place that a path or a URL names."""
    if not (isinstance(target, str) and "://" in target):
        return LocalFile(Path(target).expanduser().resolve())
    if not (parts := re.fullmatch(r"((?:s3|gs|az)://[\w.-]+)/(.+)", target, re.IGNORECASE)):
        raise SettingsError(
            "an object's URL looks like s3://bucket/items.parquet, or starts with gs:// or az://; "
            "credentials come from the environment"
        )
    return CloudObject(parts[1].lower(), parts[2])


class LocalFile(Place):
    """A file, which a draft is renamed over."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def folder(self) -> Path:
        return self.path.parent

    def beside(self, name: str) -> Place:
        return LocalFile(self.path.with_name(name))

    def names_beside(self) -> list[str]:
        return os.listdir(self.folder) if self.folder.is_dir() else []

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def check(self) -> None:
        if self.path.exists() and not self.path.is_file():
            raise OutputError(f"cannot write {self}: it is not a regular file")
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise OutputError(f"cannot write {self}: it is read-only")

    def version(self) -> PlaceVersion | None:
        if not os.path.isfile(self.path):
            return None
        with self.path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            return PlaceVersion(size, digest(file.fileno(), size))

    def get(self, scratch: Path) -> Path:
        return self.path

    def put(self, draft: Path) -> None:
        with draft.open("r+b") as file:
            sync_file(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(self.path, draft)
        os.replace(draft, self.path)
        sync_folder(self.folder)


class CloudObject(Place):
    """An object in S3, Google Cloud Storage or Azure. obstore reads the environment for keys."""

    def __init__(self, bucket: str, key: str) -> None:
        self._bucket, self._key = bucket, key
        self._store = self._client()
        self._may_read: bool | None = None  # known after `check`
        self._may_be_hidden = False  # it counts as missing, but the answer was 403

    def __str__(self) -> str:
        return f"{self._bucket}/{self._key}"

    @property
    def name(self) -> str:
        return PurePosixPath(self._key).name

    @property
    def folder(self) -> Path:
        return Path.cwd()

    def beside(self, name: str) -> Place:
        return CloudObject(self._bucket, self._key.removesuffix(self.name) + name)

    def names_beside(self) -> list[str]:
        with self._reporting():
            listing = self._store.list_with_delimiter(self._key.removesuffix(self.name) or None)
        return [PurePosixPath(each["path"]).name for each in listing["objects"]]

    def remove(self) -> None:
        with self._reporting(), suppress(FileNotFoundError):
            self._store.delete(self._key)

    def check(self) -> None:
        """Only a write shows that the bucket exists and that these keys may write to it."""
        from obstore.exceptions import PermissionDeniedError

        probe = f"{self._key.removesuffix(self.name)}.chaser-probe-{uuid4().hex}"
        with self._reporting():
            self._store.put(probe, b"")
        try:
            with self._reporting():
                self._store.head(probe)
            self._may_read = True
        except OutputError as error:
            if not isinstance(error.__cause__, PermissionDeniedError):
                raise
            self._may_read = False
        finally:
            self._delete(probe)

    def _delete(self, probe: str) -> None:
        try:
            with self._reporting():
                self._store.delete(probe)
        except OutputError:
            Log().warning("an empty object could not be deleted", path=f"{self._bucket}/{probe}")

    def version(self) -> PlaceVersion | None:
        """S3 answers 403 for a missing object, if the keys may not list the bucket.

        Keys that may not read get 403 for any object, so the answer is believed only from those
        that could read their own probe.
        """
        from obstore.exceptions import PermissionDeniedError

        self._may_be_hidden = False
        with self._reporting():
            try:
                found = self._store.head(self._key)
                return PlaceVersion(found["size"], found["e_tag"] or "")
            except FileNotFoundError:
                return None
            except PermissionDeniedError:
                if self._may_read is None:
                    self.check()
        if self._may_read:
            self._may_be_hidden = True
            return None
        raise OutputError(
            f"cannot tell whether {self} holds data: the keys must be allowed to read objects "
            "there (in S3, s3:GetObject)"
        )

    def get(self, scratch: Path) -> Path:
        with scratch.open("wb") as file, self._reporting():
            file.writelines(self._client(_DOWNLOAD).get(self._key))
        return scratch

    def put(self, draft: Path) -> None:
        """An object that only seems to be missing is made on the condition that it is.

        An upload in parts takes no condition, so an empty object takes its place first.
        """
        from obstore.exceptions import AlreadyExistsError

        client, is_one_part = self._client(_UPLOAD), draft.stat().st_size <= _PART_BYTES
        with self._reporting():
            if self._may_be_hidden:
                try:
                    client.put(self._key, draft if is_one_part else b"", mode="create")
                except AlreadyExistsError:
                    raise OutputError(
                        f"{self} is there, but the keys may not read it, so it is left as it is: "
                        "allow s3:GetObject on it, or choose another name"
                    ) from None
                if is_one_part:
                    return
            client.put(self._key, draft, chunk_size=_PART_BYTES, max_concurrency=_PARTS_AT_ONCE)

    def _client(self, timeouts: dict[str, str] | None = None) -> "ObjectStore":
        with needs_extra("cloud", "An object store"):
            from obstore.store import from_url
        options = cast("ClientConfig | None", timeouts and timeouts | self._users_options())
        with self._reporting():
            return from_url(
                self._bucket, client_options=options, retry_config={"max_retries": _RETRIES}
            )

    def _users_options(self) -> dict[str, str]:
        """Those such as AWS_ALLOW_HTTP, which obstore ignores as soon as it is given any option."""
        prefix = _VARIABLE_PREFIXES[self._bucket.partition(":")[0]]
        given = {
            name.removeprefix(prefix).lower(): value
            for name, value in os.environ.items()
            if name.startswith(prefix)
        }
        return {name: value for name, value in given.items() if _CLIENT_OPTION.fullmatch(name)}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            said = re.search(r"<Message>(.*?)</Message>", text, re.DOTALL)
            cause = " ".join((said[1] if said else text).split())
            raise OutputError(f"cannot write {self}: {cause}") from error
