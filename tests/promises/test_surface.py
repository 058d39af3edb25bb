"""A program written against a release keeps working: all in surface.txt is there, and fits.

The reverse holds too, so that no name, argument, setting, flag or route is released by accident.
"""

import inspect
import re
import tomllib
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

import chaser_trio
from chaser_trio import metrics, testing
from chaser_trio.settings.fields import FIELDS
from tests.api.service import serving
from tests.support.cli import chaser
from tests.support.machine import ROOT

PINNED = {
    title: body.split("\n")
    for title, body in re.findall(
        r"^\[(.+)\]\n((?:.+\n)*.+)", Path(__file__).with_name("surface.txt").read_text(), re.M
    )
}
PROVISIONAL = {"Actors", "FakeFetcher", "FakeFrontier", "FakeParser", "FakePipeline", "FakeStats"}
PUBLIC = {
    f"{module.__name__}:{name}"
    for module in (chaser_trio, metrics, testing)
    for name in module.__all__
    if name not in PROVISIONAL
}


def parameters(function):
    """Like `url`, `*`, `method=`: a trailing = marks a default."""
    text = []
    for each in inspect.signature(function).parameters.values():
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        if each.kind is each.KEYWORD_ONLY and not any(part[0] == "*" for part in text):
            text.append("*")
        text.append(stars + each.name + "=" * (each.default is not each.empty))
    return [part for part in text if part not in ("self", "cls")]


def still_fits(pinned, current):
    def positional(parts):
        names = [part.rstrip("=") for part in parts]
        return names[: next((i for i, name in enumerate(names) if name[0] == "*"), len(names))]

    all_are_kept = all(part in current or f"{part}=" in current for part in pinned if part != "*")
    none_is_newly_required = all(p in pinned or p[-1] == "=" or p[0] == "*" for p in current)
    old = positional(pinned)
    return all_are_kept and none_is_newly_required and positional(current)[: len(old)] == old


@pytest.mark.parametrize(
    ("current", "fits"),
    [
        ("a, b=, d=, *, c=, e=", True),
        ("a=, b=, c=", True),
        ("a, b=", False),
        ("a, b, *, c=", False),
        ("a, *, b=, c=", False),
        ("a, b=, *, c=, d", False),
    ],
)
def test_what_counts_as_a_break(current, fits):
    assert still_fits(["a", "b=", "*", "c="], current.split(", ")) is fits


def test_names_and_signatures():
    for line in PINNED["python"]:
        is_async, module, path, pinned = re.fullmatch(
            r"(async )?([\w.]+):([\w.]+)(?:\((.*)\))?", line
        ).groups()
        found = import_module(module)
        for name in path.split("."):
            is_field = name in getattr(found, "__annotations__", ()) and not hasattr(found, name)
            found = None if is_field else getattr(found, name)
        if pinned is not None:
            assert inspect.iscoroutinefunction(found) == bool(is_async), line
            assert still_fits(pinned.split(", ") if pinned else [], parameters(found)), line
            current = f"{is_async or ''}{module}:{path}({', '.join(parameters(found))})"
            assert current in PINNED["python"]


def test_every_public_name_and_setting_is_pinned():
    assert PUBLIC - {re.search(r"[\w.]+:\w+", line)[0] for line in PINNED["python"]} == set()
    assert set(FIELDS) == set(PINNED["settings"])


def words(title):
    return set(" ".join(PINNED[title]).split())


def test_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"].keys() - {"dev", "docs"} == words("extras")


@pytest.mark.slow
def test_commands():
    text = chaser("--help", env={"COLUMNS": "250"}).out
    assert set(re.findall(r"^\W ([a-z]+)  ", text, re.M)) == words("commands")


def flags_of(command):
    """Those in the panels. The description above them may name another command's."""
    text = chaser(command, "--help", env={"COLUMNS": "250"}).out.partition("╭")[2]
    return set(re.findall(r"(?<![\w-])(--[a-z][\w-]*|-[a-zA-Z])(?![\w-])", text))


@pytest.mark.slow
@pytest.mark.parametrize("title", [title for title in PINNED if title.startswith("chaser ")])
def test_flags(title):
    assert flags_of(title.split()[1]) == words(title)


def routes_of(service):
    """Each route with its query parameters, and each body with its fields."""
    spec = service.get("/openapi.json").json()
    lines = {
        f"{method.upper()} {path}": [
            p["name"] for p in route.get("parameters", ()) if p["in"] == "query"
        ]
        for path, methods in spec["paths"].items()
        for method, route in methods.items()
    }
    return lines | {
        name: list(schema.get("properties", ()))
        for name, schema in spec["components"]["schemas"].items()
        if not name.endswith("ValidationError")  # FastAPI's own
    }


@pytest.mark.slow
def test_routes(tmp_path):
    with serving(tmp_path) as service:
        current = routes_of(service)
    pinned = defaultdict(set)
    for line in PINNED["routes"]:
        name, _, fields = line.partition(":")
        pinned[name].update(fields.split())
    assert {name: set(fields) for name, fields in current.items()} == pinned
