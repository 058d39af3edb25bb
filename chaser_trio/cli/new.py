"""`chaser new`."""

import re
import shlex
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

from cyclopts import Parameter

from chaser_trio.cli.terminal import show
from chaser_trio.errors import SettingsError

_TEMPLATES = {
    "trapper.py": "trapper.txt",
    "test_trapper.py": "test.txt",
    "pyproject.toml": "pyproject.txt",
}


def new(name: Annotated[Path, Parameter(help="The folder to make.")], /) -> None:
    """Make a project with a trapper that runs and a test that passes, both with no internet."""
    trapper = _class_name(name.resolve().name)
    try:
        name.mkdir(parents=True, exist_ok=True)
        if taken := [file for file in _TEMPLATES if (name / file).exists()]:
            raise SettingsError(f"{name / taken[0]} exists already")
        for file, template in _TEMPLATES.items():
            text = files("chaser_trio.cli").joinpath("templates", template).read_text("utf-8")
            (name / file).write_text(Template(text).substitute(trapper=trapper), "utf-8")
    except OSError as error:
        raise SettingsError(f"cannot make {name}: {error.strerror}") from None
    show(
        f"Made {', '.join(_TEMPLATES)} in {name}. Next:",
        f"  cd {shlex.quote(str(name))}",
        "  chaser run trapper.py",
        "  pytest",
    )


def _class_name(folder: str) -> str:
    words = re.findall("[A-Za-z][A-Za-z0-9]*", folder) or ["my"]
    return "".join(word.capitalize() for word in words) + "Trapper"
