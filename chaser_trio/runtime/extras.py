"""Optional dependencies, loaded on first use."""

from collections.abc import Iterator
from contextlib import contextmanager

from chaser_trio.errors import MissingExtra


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{feature} needs the extra '{extra}'. "
            f"Install chaser-trio again with it; in a clone: pip install '.[{extra}]'"
        ) from error
