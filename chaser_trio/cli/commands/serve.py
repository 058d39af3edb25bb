"""`chaser serve`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from chaser_trio.cli.arguments.options import Notify
from chaser_trio.cli.arguments.token import Token, check_token
from chaser_trio.cli.display.logs import LogFormat, logging_to_stderr
from chaser_trio.cli.display.terminal import say, set_log_format
from chaser_trio.cli.running.alerts import destinations_of
from chaser_trio.cli.running.interrupts import catching_interrupts
from chaser_trio.errors import SettingsError
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.settings import fields as settings

Repeatable = Annotated[Sequence[str], Parameter(metavar="NAME", show_default=False)]


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8000,
    data: Path = Path("chaser-data"),
    max_jobs: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 4,
    token: Token = None,
    allow_host: Repeatable = (),
    allow_module: Repeatable = (),
    allow_private: Annotated[bool, Parameter(negative=())] = False,
    notify: Annotated[Notify, Parameter(group="Parameters")] = (),
    public_url: str | None = None,
    log_format: LogFormat = "text",
) -> None:
    """Run crawls as jobs, with a REST interface, metrics and a live view.

    Parameters
    ----------
    host
        The address to listen on. Any but loopback needs a token.
    port
        The port; 0 takes a free one.
    data
        The folder for jobs and their items.
    max_jobs
        Jobs that run at once. The others wait.
    token
        The secret that clients must send.
    allow_host
        A further name by which clients reach this server. Repeatable.
    allow_module
        A module or package outside the project whose trappers may run. Repeatable.
    allow_private
        Let the urls of a request be loopback or private addresses.
    public_url
        The address at which people open this server, for the links in alerts.
    """
    set_log_format(log_format)
    with needs_extra("api", "chaser serve"):
        from chaser_trio.api import server
        from chaser_trio.api.catalog import Catalog
        from chaser_trio.api.courier import Courier
        from chaser_trio.api.folder import DataFolder
        from chaser_trio.api.jobs import Jobs

    check_token(token)
    destinations = destinations_of(notify)
    if public_url and not re.fullmatch(r"https?://\S+", public_url):
        raise SettingsError("--public-url takes a URL such as https://crawls.example")
    settings.resolve({}, {})  # a wrong setting would fail every job
    project, folder = Path.cwd().resolve(), DataFolder(data.expanduser().resolve())
    sys.path.insert(0, str(project))
    sys.setswitchinterval(0.001)  # an answer waits this long for the jobs' thread, many times over
    catalog = Catalog(project=project, allowed_modules=allow_module, allow_private=allow_private)
    with (
        server.listen(host, port, token=token) as listener,
        folder.locked(),
        logging_to_stderr(name_jobs=True),
        catching_interrupts() as interrupts,
    ):
        shown = f"[{host}]" if ":" in host else host
        port = listener.getsockname()[1]
        say(f"Serving on http://{shown}:{port}, with jobs in {data}")
        site = public_url or f"http://{allow_host[0] if allow_host else shown}:{port}"
        jobs = Jobs(folder, catalog, max_jobs, Courier(folder.outbox, destinations, site))
        server.serve(listener, jobs, interrupts.next, token=token, hosts=[host, *allow_host])
