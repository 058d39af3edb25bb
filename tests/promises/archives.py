"""The stored fixtures. NAME-N.tar.gz was made by the release whose format is N."""

import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def named(kind):
    """Such as format-1 and format-2."""
    return sorted(path.name.removesuffix(".tar.gz") for path in HERE.glob(f"{kind}-*.tar.gz"))


def unpack(name, folder):
    with tarfile.open(HERE / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def pack(folder, name):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(HERE / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(folder, ".", filter=anonymous)
