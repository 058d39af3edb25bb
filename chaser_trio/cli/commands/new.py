"""`chaser new`."""

import re
import shlex
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

from cyclopts import Parameter

from chaser_trio.cli.display.terminal import show
from chaser_trio.errors import SettingsError

_TEMPLATES = {
    "trapper.py": "trapper.txt",
    "test_trapper.py": "test.txt",
    "pyproject.toml": "pyproject.txt",
    ".gitignore": "gitignore.txt",
}


def new(name: Annotated[Path, Parameter(help="The folder to make.")], /) -> None:
    """Make a project with a trapper for the practice site, and a test that needs no site."""
    trapper = _class_name(name.resolve().name)
    try:
        name.mkdir(parents=True, exist_ok=True)
        missing = [file for file in _TEMPLATES if not (name / file).exists()]
        if taken := [file for file in _TEMPLATES if file not in (*missing, ".gitignore")]:
            raise SettingsError(f"{name / taken[0]} exists already")
        for file in missing:
            text = (files("chaser_trio.cli") / "templates" / _TEMPLATES[file]).read_text("utf-8")
            (name / file).write_text(Template(text).substitute(trapper=trapper), "utf-8")
    except OSError as error:
        raise SettingsError(f"cannot make {name}: {error.strerror}") from None
    show(
        f"Made {', '.join(missing)} in {name}. Next:",
        f"  cd {shlex.quote(str(name))}",
        "  chaser demo --serve    # in another terminal, unless it is running",
        "  chaser run trapper.py",
        "  pytest" if find_spec("pytest") else "  pip install pytest && pytest",
    )


def _class_name(folder: str) -> str:
    words = re.findall("[A-Za-z][A-Za-z0-9]*", folder) or ["my"]
    return "".join(word.capitalize() for word in words) + "Trapper"
