"""The parser with only the typed flags agrees with the whole one."""

import shlex

import attrs
import pytest
from cyclopts import CycloptsError

from chaser_trio.cli.app import _parser, _whole_parser
from chaser_trio.cli.arguments import narrowing
from chaser_trio.cli.commands.check import check
from chaser_trio.cli.commands.crawl import crawl
from chaser_trio.cli.commands.run import run


def typed(keywords):
    """All that differs from its default, with the classes of flags opened out."""
    found = {}
    for name, value in keywords.items():
        if attrs.has(kind := type(value)):
            found |= dict(pair for pair in fields(value) if pair not in fields(kind()))
        else:
            found[name] = value
    return found


def fields(flags):
    return attrs.asdict(flags).items()


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (crawl, "a.test b.test --state=s --no-verify -H 'A: b' --header 'C: d' --workers 2"),
        (crawl, "-qvv -o a.csv -o - --seeds - --domain x --max-chars 5 --strategy dfs"),
        (crawl, "--login u --login-field a=b --field n=h1 --markdown=false -- --sitemap"),
        (run, "t.py -a x=1 --frontier-db s --backend asyncio --changes url"),
        (check, "site --no-external --accept 403 --overwrite"),
    ],
)
def test_it_binds_the_same(command, line):
    arguments = [command.__name__, *shlex.split(line)]
    quick = narrowing.bind(command, arguments[1:], _parser())
    _, whole, _ = _whole_parser(arguments).parse_args(arguments)
    assert (quick.args, typed(quick.keywords)) == (whole.args, typed(whole.kwargs))


@pytest.mark.parametrize("flag", ["--no-sitemap", "--stat=s", "--max-chars=x", "--backend=x", "-z"])
def test_it_refuses_what_the_whole_one_does(flag):
    with pytest.raises(CycloptsError):
        narrowing.bind(crawl, ["a.test", flag], _parser())
