from pathlib import Path

import pytest

from chaser_trio.cli.seeds import read_seeds, seed_url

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
