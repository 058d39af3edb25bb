"""The examples in the latest release's manual still run, and print what it says."""

import tarfile

import pytest

from tests.promises import archives
from tests.support.examples import Reader, examples_in


def pages():
    for name in archives.named("manual"):
        with tarfile.open(archives.HERE / f"{name}.tar.gz") as archive:
            for page in filter(tarfile.TarInfo.isfile, archive):
                if examples := examples_in(archive.extractfile(page).read().decode()):
                    yield pytest.param(examples, id=f"{name}/{page.name}")


@pytest.mark.slow
@pytest.mark.parametrize("examples", list(pages()))
def test_the_released_examples_run_as_printed(examples, tmp_path):
    with Reader(tmp_path) as reader:
        for example in examples:
            reader.follow(example)
