"""Writes docs/api.md from the source's signatures and docstrings: `make reference`."""

import re
import textwrap
from collections.abc import Iterator

import griffe

from tools import promised

PAGE = promised.ROOT / "docs/api.md"
INTRODUCTION = """\
# API reference

<!-- `make reference` writes this page from the docstrings. Edit those, and not this. -->

Import each name from `chaser_trio`, unless its heading shows another module. All that this page
shows [stays compatible](guarantees.md#what-stays-compatible). The [settings](settings.md) have a
page of their own."""
GROUPS = {
    "Running a crawl": "Engine Crawl Stats",
    "Trappers": "Trapper CrawlTrapper SitemapTrapper Rule Session",
    "Requests and responses": "Request FormRequest JsonRequest Response Failure Headers File",
    "Reading pages": "Selector SelectorList Template Product Article Link Section FeedEntry",
    "Items": "Item ItemLoader compose first join strip",
    "The pipeline": "Pipeline DuplicateFilter Changes Stage StatefulStage Store Resume",
    "Stores": "JsonlStore CsvStore ExportStore DbStore PageStore WarcStore",
    "Hooks and policies": """
        CookieJarHook Cookie RateLimitHook RobotsHook ProxyPool RetryPolicy BrowserPool""",
    "Exceptions that you raise": "Skip Retry Stop",
    "Errors": """
        ChaserError CrawlIsOver FetchFailed InvalidRequest LoginFailed MissingExtra OutputError
        ProxiesExhausted SelectorError SettingsError StateError SuspectPass""",
    "Types for annotations": "Hook RequestOptions SettingValues",
    "Metrics": "metrics.ChaserMetrics",
    "Testing": """
        testing.FakeWeb testing.FakePage testing.Visit testing.FakeResponse testing.assert_items""",
}
_WIDTH = 110
_STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def markdown() -> str:
    package, blocks = promised.load(), [INTRODUCTION]
    for title, names in GROUPS.items():
        blocks.append(f"## {title}")
        for name in names.split():
            blocks.append(f"### {package.name}.{name}" if "." in name else f"### {name}")
            blocks += filter(None, _entry(promised.resolved(package[name])))
    return "\n\n".join(blocks) + "\n"


def _entry(thing: griffe.Object) -> Iterator[str]:
    if not isinstance(thing, griffe.Class):
        yield from (_wrapped(_declaration(thing)), _docstring(thing))
        return
    members = dict(thing.members)
    if constructor := members.pop("__init__", None):
        forms = constructor.overloads or [constructor]
        yield _wrapped(" or ".join(f"`{thing.name}({_parameters(form)})`" for form in forms))
    yield _docstring(thing)
    if bases := [str(base) for base in thing.bases]:
        yield f"A subclass of `{'`, `'.join(bases)}`."
    yield "\n".join(map(_bullet, members.values()))


def _bullet(member: griffe.Object) -> str:
    text = _wrapped(f"{_declaration(member)}: {' '.join(_docstring(member).split())}")
    return "- " + textwrap.indent(text, "  ").lstrip()


def _wrapped(text: str) -> str:
    """Never before a sign, such as `-` or `|`, that would mean something at the start of a line."""
    glued = re.sub(r" (?![A-Za-z`])", "\0", text)
    lines = textwrap.fill(glued, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return lines.replace("\0", " ")


def _declaration(thing: griffe.Object) -> str:
    if isinstance(thing, griffe.Attribute):
        return f"`{_typed(thing.name, thing.annotation, thing.value)}`"
    if any(str(decorator.value) == "asynccontextmanager" for decorator in thing.decorators):
        return f"`async with {thing.name}({_parameters(thing)}) as {thing.returns.slice}`"
    kinds = sorted(thing.labels & {"async", "classmethod", "staticmethod"}, reverse=True)
    name = " ".join([*kinds, thing.name])
    forms = thing.overloads or [thing]
    return " or ".join(f"`{name}({_parameters(form)}) -> {form.returns}`" for form in forms)


def _parameters(function: griffe.Function) -> str:
    parts: list[str] = []
    for each in function.parameters:
        is_after_star = any(part.startswith("*") for part in parts)
        if each.kind is griffe.ParameterKind.keyword_only and not is_after_star:
            parts.append("*")
        if stars := _STARS.get(each.kind):
            parts.append(_typed(stars + each.name, each.annotation, None))
        elif each.name not in ("self", "cls"):
            parts.append(_typed(each.name, each.annotation, each.default))
    return ", ".join(parts)


def _typed(name: str, annotation: object, value: object) -> str:
    if annotation is None:
        return name if value is None else f"{name}={value}"
    return f"{name}: {annotation}" if value is None else f"{name}: {annotation} = {value}"


def _docstring(thing: griffe.Object) -> str:
    return thing.docstring.value if thing.docstring else ""


if __name__ == "__main__":
    PAGE.write_text(markdown(), "utf-8")
