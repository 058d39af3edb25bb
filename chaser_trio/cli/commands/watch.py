"""`chaser watch`: a job's live feed, in the terminal."""

import json
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from chaser_trio import urls
from chaser_trio.cli.arguments.token import Token, check_token
from chaser_trio.cli.display.terminal import printable
from chaser_trio.errors import ChaserError
from chaser_trio.items.storable import JsonValue
from chaser_trio.runtime.extras import needs_extra

if TYPE_CHECKING:
    from rich.console import RenderableType

Message = dict[str, Any]  # a `JobView` as JSON, with its latest items

_LATEST = 5
_LARGEST_MESSAGE = 1 << 30
_COLOURS = {"running": "green", "paused": "yellow", "finished": "blue", "failed": "red"}


def watch(
    job: str | None = None,
    /,
    *,
    server: str = "http://127.0.0.1:8000",
    token: Token = None,
) -> None:
    """Show a job of `chaser serve` live, until it ends.

    Parameters
    ----------
    job
        The job's id. Without it, the newest job that is running, or else the newest.
    server
        The URL of the service.
    token
        The service's secret.
    """
    import trio
    from rich.live import Live

    check_token(token)
    base = urls.parse(server if "://" in server else f"http://{server}").href.rstrip("/")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    job = _find(base, job, headers)
    latest: deque[JsonValue] = deque(maxlen=_LATEST)
    with Live(auto_refresh=False) as live:

        def show(message: Message) -> None:
            latest.extend(message["items"])
            live.update(_render(message, latest), refresh=True)

        url = f"ws{base.removeprefix('http')}/crawls/{job}/live?offset=-{_LATEST}"
        last = trio.run(_follow, url, headers, show)
    if last.get("status") not in ("finished", "cancelled", "failed"):
        raise ChaserError("the server went away; the job carries on when it is back")
    if last["status"] == "failed":
        raise ChaserError(f"the job failed: {last['error']}")


def _find(base: str, job: str | None, headers: dict[str, str]) -> str:
    import httpx

    try:
        path = f"/crawls/{quote(job, safe='')}" if job else "/crawls"
        answer = httpx.get(base + path, headers=headers, timeout=30, trust_env=False)
        body = answer.json()
        if answer.is_error:
            raise ChaserError(f"{base} answered: {body['detail']}")
        jobs = sorted([body] if job else body, key=lambda each: each["status"] != "running")
    except httpx.HTTPError as error:
        raise ChaserError(f"cannot reach {base}: {error}; is chaser serve running?") from None
    except (ValueError, LookupError, TypeError):
        raise ChaserError(f"{base} does not answer as chaser serve does") from None
    if not jobs:
        raise ChaserError(f"{base} has no jobs")
    return str(jobs[0]["id"])


async def _follow(url: str, headers: dict[str, str], show: Callable[[Message], None]) -> Message:
    """Return the last message."""
    with needs_extra("api", "chaser watch"):
        from trio_websocket import ConnectionClosed, HandshakeError, open_websocket_url

    fields = [(name.encode(), value.encode()) for name, value in headers.items()]
    message: Message = {}
    try:
        async with open_websocket_url(
            url, extra_headers=fields, max_message_size=_LARGEST_MESSAGE
        ) as feed:
            while True:
                show(message := json.loads(await feed.get_message()))
    except ConnectionClosed:
        return message
    except HandshakeError as error:
        raise ChaserError(f"cannot open the live feed: {error!r}") from None


def _render(job: Message, latest: Iterable[JsonValue]) -> "RenderableType":
    from rich.table import Column, Table
    from rich.text import Text

    stats = job["stats"]
    rate = f"{stats['requests_per_second']:,.1f} requests/s over {stats['elapsed']:,.0f} s"
    rows = {
        "pages": [
            f"{stats['requests_ok']:,} done, {stats['requests_failed']:,} failed, "
            f"{stats['pending']:,} pending, {stats['in_flight']:,} in flight"
        ],
        "items": [f"{job['latest_total']:,}"],
        "rate": [] if job["status"] == "paused" else [rate],
        "now": [job["bottleneck"]],
        "problems": job.get("problems", []),
        "channels": [", ".join(f"{name} {fill:.0%}" for name, fill in stats["channels"].items())],
        "hosts": [", ".join(f"{host} ({n:,})" for host, n in stats["busiest_hosts"].items())],
        "failures": [f"{cause}: {url}" for url, cause in stats["recent_failures"][-3:]],
        "latest": [json.dumps(item, ensure_ascii=False) for item in latest],
    }
    table = Table.grid(Column(style="dim", width=10), Column(no_wrap=True, ratio=1), expand=True)
    status = Text(job["status"], f"not dim bold {_COLOURS.get(job['status'], '')}")
    table.add_row(status, Text(printable(f"{job['name']} ({job['id']})"), "bold"))
    for label, lines in rows.items():
        for number, line in enumerate(filter(None, lines)):
            table.add_row("" if number else label, Text(printable(line)))
    return table
