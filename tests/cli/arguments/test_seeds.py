from pathlib import Path

import pytest

from chaser_trio.cli.arguments.seed_files import read_seeds
from chaser_trio.cli.arguments.seeds import seed_url

A, B = "https://a.example/x,y;z", "https://b.example/"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("s.txt", f"{A}\nb.example", "utf-8"),
        ("s.txt", f"# mine\r\n\r\n  {A}  # first\r\n{B}\r\n", "utf-8-sig"),
        ("s.txt", f"URL\tName\r\n{A}\tCafé\r\n{B}\tB\r\n", "utf-16"),
        ("s.csv", f'Site,Page URL\r"Café,\rInc","{A}"\r,\rc.example,b.example\r', "cp1252"),
        ("s.csv", f'sep=;\nrank;website\n1.5;"{A}"\n2;b.example\n', "utf-8"),
        ("s.csv", f'me@c.example,"{A}"\n2,b.example\n', "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_seeds(name, text, encoding, capsys):
    Path(name).write_bytes(text.encode(encoding))
    assert list(read_seeds(name)) == [A, B]
    assert capsys.readouterr().err == ""


def test_bad_lines_are_named_and_the_rest_go_on(capsys):
    Path("s.txt").write_bytes(
        b"oops\n%b\n\nftp://c.example\nc.example/\xe9\nb.example" % A.encode()
    )
    assert list(read_seeds("s.txt")) == [A, B]
    named = [line.split(":")[1] for line in capsys.readouterr().err.splitlines()]
    assert named == [" s.txt, line 1", " s.txt, line 4", " s.txt, line 5"]


def test_a_local_host_with_no_scheme_gets_http():
    assert seed_url("localhost:8000/a") == "http://localhost:8000/a"
    assert seed_url("127.0.0.1") == "http://127.0.0.1/"


SHOPS = [f"https://shop{n}.example/" for n in range(10)]


@pytest.mark.parametrize("heading", ["Name,URL\n", '"Name,URL\n', ""])
@pytest.mark.parametrize("url", ["{}", '"{}"'])
@pytest.mark.parametrize(
    "names",
    [
        {0: '"Joe'},
        {2: '"Joe'},
        {9: '"Joe'},
        {2: '"Joe', 3: 'Pizza 12"'},
        {2: '"Joe', 7: 'Pizza 12"'},
        {2: '"Joe', 3: '"Ann', 5: '"Two\nlines"'},
        {2: '"Best" Pizza', 4: '"Pizza, 12" wide"'},
    ],
    ids=str,
)
def test_a_stray_quote_loses_no_seed(heading, url, names, capsys):
    rows = [f"{names.get(n, 'Shop')},{url.format(each)}\n" for n, each in enumerate(SHOPS)]
    Path("s.csv").write_text(heading + "".join(rows))
    assert list(read_seeds("s.csv")) == SHOPS
    assert capsys.readouterr().err == ""


def test_a_url_inside_a_cell_of_several_lines_is_no_seed(capsys):
    Path("s.csv").write_text(f'URL,Notes\n"{A}","see\nhttps://c.example/\ntoo"\n{B},\n')
    assert list(read_seeds("s.csv")) == [A, B]
    assert capsys.readouterr().err == ""


def test_lines_keep_their_numbers_after_a_stray_quote(capsys):
    Path("s.csv").write_text(f'Name,URL\n"Joe,oops\nAnn,oops\nBob,{B}\n')
    assert list(read_seeds("s.csv")) == [B]
    named = [line.split(":")[1] for line in capsys.readouterr().err.splitlines()]
    assert named == [" s.csv, line 2", " s.csv, line 3"]


@pytest.mark.parametrize(
    "text",
    [
        f'Name,URL\n#1 Pizza,"{A}"\n# Closed,c.example\n#todo\n# say,"when\n"#2, too",{B}\n',
        f'URL,Name\n"{A}",#1 Pizza\n#c.example,Closed\n{B},B\n',
    ],
)
def test_under_a_heading_a_name_may_start_with_a_hash(text, capsys):
    Path("s.csv").write_text(text)
    assert list(read_seeds("s.csv")) == [A, B]
    assert capsys.readouterr().err == ""
