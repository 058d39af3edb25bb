"""Changes to the file system that survive a power cut. All of them block."""

import errno
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chaser_trio.errors import OutputError, cause_of

if sys.platform != "win32":
    import fcntl


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn an error of the disk into an `OutputError`, which stops the crawl resumably."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot save files in {folder}: {cause_of(error)}") from None


def size_of(path: Path) -> int:
    """0 for a file that is missing, as when another process has just removed it."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def is_in_place(descriptor: int, path: str | Path) -> bool:
    """Whether the path still names this open file. If not, a lock on it keeps nobody out."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False


def sync_file(descriptor: int) -> None:
    """Make a file's bytes survive a power cut. On macOS, `fsync` alone does not."""
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # a network share
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path, *, durable: bool) -> None:
    """Create a folder and its parents, if they are missing."""
    if not folder.exists():
        make_folder(folder.parent, durable=durable)
        folder.mkdir(exist_ok=True)
        if durable:
            sync_folder(folder.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all, and for the owner's eyes only."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            sync_file(descriptor)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    sync_folder(path.parent)
