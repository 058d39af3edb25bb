"""`mypy --strict` accepts users' programs that are right, and names each slip in the others."""

import re
import subprocess
import sys

import pytest

from tests.support.machine import ROOT

pytestmark = pytest.mark.slow

SAMPLES = ROOT / "tests/typing_samples"
UNANNOTATED = "# mypy: allow-untyped-defs, allow-untyped-calls, no-strict-optional\n"


def mypy(*arguments):
    command = [sys.executable, "-m", "mypy", "--strict", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode in (0, 1) and not result.stderr, result.stdout + result.stderr
    return [line for line in result.stdout.splitlines() if ": error: " in line]


def test_right_programs_pass():
    assert mypy(SAMPLES / "right.py") == []


def test_each_slip_is_caught():
    """Each has a `type: ignore` with its code, which is itself an error if mypy sees no slip."""
    assert mypy(SAMPLES / "wrong.py") == []


def test_the_manuals_examples_pass_but_for_having_no_annotations(tmp_path):
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S)):
            (tmp_path / f"{page.stem}_{number}.py").write_text(UNANNOTATED + code)
            if named := re.match(r"# (\w+\.py)\n", code):  # which a later example may import
                (tmp_path / named[1]).write_text(UNANNOTATED + code)
    assert mypy(tmp_path) == []
