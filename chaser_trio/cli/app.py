"""The list of commands, and how each way of ending becomes an exit status."""

import io
import os
import sys
import warnings
from contextlib import suppress
from functools import partial
from importlib import import_module
from inspect import signature
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Group, Parameter, UnknownOptionError, UnusedCliTokensError

from chaser_trio.cli import memory
from chaser_trio.cli.arguments import narrowing
from chaser_trio.cli.display.terminal import is_json, say, say_event, set_log_format
from chaser_trio.cli.display.tracebacks import user_traceback
from chaser_trio.errors import ChaserError, SettingsError, suggest

_COMMANDS = {
    "Crawl": {
        "crawl": (".commands.crawl:crawl", "Crawl sites with no code."),
        "run": (".commands.run:run", "Run a trapper of your own."),
        "read": (".commands.read:read", "Print one page or document as Markdown."),
        "check": (".commands.check:check", "Find a site's broken links."),
        "demo": (".commands.demo:demo", "Crawl a small sample site, with no internet."),
    },
    "Look into a crawl": {
        "status": (".commands.status:status", "Count a crawl's URLs by outcome and host."),
        "why": (".commands.why:why", "Tell what became of a URL, and what led to it."),
        "export": (
            ".commands.export:export",
            "Convert an output to Parquet, Excel or another format.",
        ),
    },
    "Write a trapper": {
        "new": (".commands.new:new", "Make a project with a trapper and a test."),
        "learn": (".commands.learn:learn", "Type what a page shows, and get its selectors."),
        "parse": (".commands.parse:parse", "Run one callback on one page."),
        "shell": (".commands.shell:shell", "Try selectors at a Python prompt."),
    },
    "Run a service": {
        "serve": (".commands.serve:serve", "Start and control crawls over HTTP."),
        "watch": (".commands.watch:watch", "Follow the crawls of a running service."),
        "mcp": (".commands.mcp:mcp", "Let an agent read, crawl and search the web."),
    },
    "About": {"version": (":version", "Print the version.")},
}
_TARGETS = {
    name: f"{__package__}{target}"
    for each in _COMMANDS.values()
    for name, (target, _) in each.items()
}
_HELP = {"-h", "--help"}


def dispatch(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe gets the ANSI code page
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        command = _parse(arguments)
        _set_up_process(command)
        status = command()
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        unused = " ".join(error.unused_tokens or ())
        say(f"error: {unused!r} is not expected here; see chaser {arguments[0]} --help")
        return 2
    except (CycloptsError, ChaserError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 0
    except Exception as error:
        if is_json():
            say_event("error", {"event": "crashed", "traceback": list(user_traceback(error))})
        else:
            say(*user_traceback(error))
        return 1
    return status or 0


def _parse(arguments: list[str]) -> partial[int | None]:
    """The whole parser is slow to make, so it is left for help and for explaining a mistake."""
    _check_command(arguments)
    if arguments and _HELP.isdisjoint(arguments):
        with suppress(CycloptsError):
            return narrowing.bind(resolve_name(_TARGETS[arguments[0]]), arguments[1:], _parser())
    try:
        command, bound, _ = _whole_parser(arguments).parse_args(arguments)
    except UnknownOptionError as error:
        _suggest_longer_flag(error)
        raise
    return partial(command, *bound.args, **bound.kwargs)


def _suggest_longer_flag(error: UnknownOptionError) -> None:
    """cyclopts goes by spelling, and so offers --deny for --delay, and not --download-delay."""
    typed = (error.token.keyword or error.token.value).partition("=")[0]
    flags = (name for argument in error.argument_collection for name in argument.names)
    longer = [it for it in flags if it.endswith(typed[1:]) and not it.startswith("--no-")]
    if longer and typed.startswith("--"):
        raise SettingsError(f"Unknown option: {typed}. Did you mean {' or '.join(longer)}?")


def _set_up_process(command: partial[int | None]) -> None:
    """The last import is the event loop's."""
    if "process" in signature(command.func).parameters:
        process = command.keywords.get("process")
        set_log_format(getattr(process, "log_format", "text"))
        import_module(getattr(process, "backend", "trio"))
    memory.settle()


def _check_command(arguments: list[str]) -> None:
    """To suggest a command, cyclopts would import them all."""
    if arguments and arguments[0] not in {*_TARGETS, *_HELP}:
        if "://" in arguments[0]:
            raise SettingsError("a command comes before the URL, as in: chaser crawl URL")
        hint = suggest(arguments[0], _TARGETS) or "; see chaser --help"
        raise SettingsError(f"there is no command {arguments[0]!r}{hint}")


def _parser() -> App:
    return App(
        name="chaser",
        help="A polite web crawler that loses nothing when it is killed.\n\n"
        "Try `chaser demo`, then `chaser crawl --help`.",
        help_format="plaintext",
        version_flags=(),
        default_parameter=Parameter(negative_iterable=(), json_list=False),
        print_error=False,
        exit_on_error=False,
    )


def _whole_parser(arguments: list[str]) -> App:
    app = _parser()
    for order, (title, commands) in enumerate(_COMMANDS.items()):
        group = Group(title, sort_key=order)
        for place, (name, (_, summary)) in enumerate(commands.items()):
            # The summary spares the list of commands an import, but would hide the docstring.
            text = None if name in arguments[:1] else summary
            app.command(_TARGETS[name], name=name, help=text, group=group, sort_key=place)
    app["--help"].group = group
    return app
