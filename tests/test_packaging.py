"""An editable install finds every file, so only a wheel would show that one is left out."""

import tomllib
from pathlib import PurePosixPath

from tests.support.machine import ROOT


def test_every_folder_and_data_file_of_the_source_is_packaged():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    names = [
        str(path.relative_to(ROOT))
        for top in ("chaser_trio", "actors")
        for path in (ROOT / top).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    files = {PurePosixPath("chaser_trio", name.removeprefix("chaser_trio/")) for name in names}
    patterns = [
        f"{package.replace('.', '/')}/{pattern}"
        for package in declared["packages"]
        for pattern in ["*.py", *declared["package-data"].get(package, ())]
    ]
    assert len(files) > 200
    assert [file for file in sorted(files) if not any(map(file.match, patterns))] == []
