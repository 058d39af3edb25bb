"""`python -m tests.promises.make` writes the fixtures of the current format.

Run it until that format is released, and never after.
"""

import shutil
from contextlib import chdir
from pathlib import Path

from chaser_trio.state.sqlite.schema import FORMAT
from tests.promises import (
    archives,
    test_folders,
    test_killed,
    test_monitor,
    test_next_pass,
    test_stored,
)

# A state records the paths of its outputs, which should say nothing about who made it.
FOLDER = Path("/tmp/stored")


def write(name, make):
    FOLDER.mkdir()
    try:
        with chdir(FOLDER):
            make(FOLDER)
        archives.pack(FOLDER, name)
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    write(f"format-{FORMAT}", test_stored.make)
    write(f"killed-{FORMAT}", test_killed.make)
    write(f"monitor-{FORMAT}", test_monitor.make)
    write(f"next-pass-{FORMAT}", test_next_pass.make)
    write(f"spools-{FORMAT}", test_killed.make_spools)
    write(f"parts-{FORMAT}", test_killed.make_parts)
    write(f"folders-{FORMAT}", test_folders.make)
