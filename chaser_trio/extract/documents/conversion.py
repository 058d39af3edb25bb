"""Converts a response's document in a process of its own.

Each file gets a new process, which starts in a fraction of a second. A pool, such as
`anyio.to_process`, would run the user's main script again, and carry one file's memory and limits
over to the next.
"""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

import anyio
from msgspec import msgpack
from msgspec.structs import replace

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.extract.documents import converted, kinds
from chaser_trio.extract.documents.converted import Converted, Order, Refusal
from chaser_trio.runtime.extras import needs_extra

if TYPE_CHECKING:
    from chaser_trio.extract.body import ParsedBody

_LIBRARIES = ("anydoc", "markdown_it", "pdf_inspector", "pypdfium2", "turbohtml")
_COMMAND = (sys.executable, "-P", "-m", "chaser_trio.extract.documents.child")


def check_installed() -> None:
    """Raises `MissingExtra`, and loads no converter."""
    with needs_extra("documents", "Reading documents"):
        for name in _LIBRARIES:
            if not find_spec(name):
                raise ModuleNotFoundError(name)


async def convert(body: "ParsedBody") -> Converted:
    """Raises `Skip` with the reason why not. A cancellation kills the process."""
    name = kinds.name_of(body)
    reply: Converted | Refusal = Refusal(reasons.MIME_TYPE)
    if kind := kinds.kind_of(body.data, body.mime_type, name):
        is_text = kind in ("markdown", "text")
        data = body.decoded[1].encode(errors="replace") if is_text else body.data
        limits = converted.MAX_SECONDS, converted.MAX_MEMORY_BYTES
        reply = await _ask(Order(kind, data, body.url, name, *limits))
    if isinstance(reply, Refusal):
        is_broken = reply.reason == reasons.MIME_TYPE and kinds.is_announced(body.mime_type, name)
        raise Skip(reasons.DAMAGED_DOCUMENT if is_broken else reply.reason)
    return reply


async def _ask(order: Order) -> Converted | Refusal:
    done = await _run(order)
    if done.returncode < 0 and order.kind == "pdf" and order.tables:
        # The search for tables is what stalls or swells on an odd file, and the text matters more.
        return await _ask(replace(order, tables=False))
    if done.returncode:
        return Refusal(_cause_of_death(done))
    reply: Converted | Refusal = msgpack.decode(done.stdout, type=Converted | Refusal)
    return reply


async def _run(order: Order) -> subprocess.CompletedProcess[bytes]:
    return await anyio.run_process(
        _COMMAND,
        input=msgpack.encode(order),
        check=False,
        # The stacks of a thread for each core would count against the limit on memory.
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "RAYON_NUM_THREADS": "1"},
        start_new_session=True,  # or Ctrl-C would end it, and a sound file would count as damaged
    )


def _cause_of_death(done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode == -signal.SIGALRM:
        return reasons.SLOW_DOCUMENT
    # Rust aborts when an allocation fails, PDFium traps, and the kernel kills.
    is_starved = done.returncode in (-signal.SIGABRT, -signal.SIGTRAP, -signal.SIGKILL)
    if is_starved or b"MemoryError" in done.stderr:
        return reasons.LARGE_DOCUMENT
    if done.returncode > 0:  # the child names each fault of a file, so this one is not the file's
        raise RuntimeError(f"the converter failed: {done.stderr.decode(errors='replace')[-400:]}")
    return reasons.DAMAGED_DOCUMENT
