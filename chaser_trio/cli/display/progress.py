"""The live line at the foot of the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from chaser_trio.cli.display.terminal import printable
from chaser_trio.stats import Stats, counted, in_bytes

LONG_WAIT_SECONDS = 2


@contextmanager
def progress(read_stats: Callable[[], Stats]) -> Iterator[None]:
    """Show the line on standard error, a terminal. `read_stats` is called in another thread.

    Meanwhile, all that is written to `sys.stdout` or `sys.stderr` on the terminal goes above it.
    """
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)

    def render() -> Text:
        text = Text(printable(progress_line(read_stats())), style="cyan")
        text.truncate(console.width - 1, overflow="ellipsis")
        return text

    with Live(
        console=console, get_renderable=render, transient=True, redirect_stdout=sys.stdout.isatty()
    ):
        console.show_cursor()  # a kill would leave it hidden
        yield


def progress_line(stats: Stats) -> str:
    errors = stats.requests_failed + stats.stage_errors + sum(stats.files_failed.values())
    parts = [
        counted(stats.requests_ok, "page"),
        counted(stats.items_scraped, "item"),
        f"{stats.requests_per_second:,.1f}/s",
        f"{stats.pending:,} pending",
        counted(errors, "error"),
    ]
    if stats.files_ok or stats.file_bytes:
        files = f"{counted(stats.files_ok, 'file')}, {in_bytes(stats.file_bytes)}"
        rate = stats.file_bytes_per_second
        parts.insert(2, f"{files} at {in_bytes(rate)}/s" if rate else files)
    if (wait := stats.next_request_in or 0) >= LONG_WAIT_SECONDS:
        parts.append(f"waiting {wait:,.0f} s")
    return f"{timedelta(seconds=int(stats.elapsed))}  {', '.join(parts)}"
