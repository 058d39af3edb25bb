"""The one rule for the cells of every CSV and TSV."""

import csv
import io
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chaser_trio.pipeline.stores.csv_format import Layout, csv_lines, csv_rows

PIECES = [*"''\",;\t\r\n\n -=+@＝a1.!|()[]`*\0\ufeff\xa0\u2028", "- ", "\n- ", "-1", "f(", "=1"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=5)
DELIMITERS = st.sampled_from(",;\t")
RUNS = re.compile(r" *([=@]|[-+] ?\w+\()")
SEEDED = settings(max_examples=500, derandomize=True, database=None, deadline=None)


@st.composite
def tables(draw):
    names = draw(st.lists(TEXTS, min_size=1, max_size=3, unique=True))
    return draw(
        st.lists(st.fixed_dictionaries(dict.fromkeys(names, TEXTS)), min_size=1, max_size=3)
    )


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (None, ""),
        (True, "true"),
        (-5, "-5"),
        (-1e-7, "-1e-7"),
        (["é", {"a": -1}, -2], '["é",{"a":-1},-2]'),
        *[(text, f"'{text}") for text in ("=1+1", "+1", "-1+1", "@A1", "\tx", "\rx", " =1", "＝1")],
        ("'=1", "''=1"),
        ("a;=1+1", "a;'=1+1"),
        ("\0=1;\0=2", "'\0=1;\0'=2"),
        ("a\n===", "a\n'==="),
        ('a; "@x', "a; \"'@x"),
        ("a\n-1+1", "a\n'-1+1"),
        ("a;-2,1+f()", "a;'-2,1+f()"),
        (["a;=1"], '["a;\'=1"]'),
        ("- a\n- b", "'- a\n- b"),  # Excel takes a whole cell that starts so for a formula
    ],
)
def test_what_would_run_is_guarded(value, cell):
    assert Layout().cell(value) == cell


@pytest.mark.parametrize(
    "text",
    [
        *("-10.50", "a=b", "'tis", "a; b", "a, @b", "52.5;-0.12", "a\n-5\nb"),
        "Buy:\n\n- eggs (large)\n  - brown ones!\n+ [milk](https://a.example/m_(1))\n- 2 loaves",
        "See:\n- The `open()` call\n- Or, better, [`close()`](https://a.example/)",
        "Calls\n-----\n\n- `open()` opens\n- **close()** closes\n\n---\n\n| a |\n| --- |",
    ],
)
def test_plain_text_and_markdown_are_spared(text):
    assert Layout().cell(text) == text


@pytest.mark.parametrize(
    "item",
    [
        "SUM(A1)",
        "f\0()",
        "f();`",
        'HYPERLINK ("a")',
        "2+app|'topic'!A0",
        "app|topic! A0",
        "'[b.xlsx]s'!A1",
        "1&",
    ],
)
def test_a_formula_dressed_as_a_list_item_is_guarded(item):
    assert Layout().cell(f"a\n- {item}") == f"a\n'- {item}"


@pytest.mark.parametrize("first", [-5, "a;-5"])
def test_a_negative_number_does_not_run_on_into_the_next_cell(first):
    assert Layout().row([first, "1+f()"]) == f'"{first}","1+f()"\r\n'.encode()


def test_a_comma_starts_a_cell_in_a_file_that_has_another_delimiter():
    cells = map(Layout(delimiter="\t").cell, ["a,=1", [1, -2, -3.5], "10,-"])
    assert list(cells) == ["a,'=1", "[1,-2,-3.5]", "10,-"]


@SEEDED
@given(tables(), DELIMITERS, st.booleans())
@example([{"a": "'=1", "b;c;d": "x\n\ufeffy"}], ",", False)
@example([{"\ufeffa": "b,=1"}], "\t", False)
def test_text_is_read_back_exactly(rows, delimiter, bom):
    file = io.BytesIO(b"".join(csv_lines(rows[0], rows, delimiter=delimiter, bom=bom)))
    expected = [{name: text or None for name, text in row.items()} for row in rows]
    assert list(csv_rows(file, delimiter)) == expected


@SEEDED
@given(tables(), DELIMITERS, DELIMITERS)
def test_no_cell_is_a_formula_wherever_a_reader_splits(rows, written, opened):
    text = b"".join(csv_lines(rows[0], rows, delimiter=written)).decode()
    cells = [c for row in csv.reader(io.StringIO(text, newline=""), delimiter=opened) for c in row]
    assert not [cell for cell in cells if RUNS.match(cell.replace("\0", ""))]
