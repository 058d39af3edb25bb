import pytest

from chaser_trio import Skip
from tests.extract.pages import page

TABLES = {
    "spans": (
        "<tr><th>a<th>b<th>c<tr><td rowspan=2>1<td colspan=2>2<tr><td>3",
        [{"a": "1", "b": "2", "c": "2"}, {"a": "1", "b": "3", "c": ""}],
    ),
    "headings in two rows": (
        "<tr><th rowspan=2>a<th colspan=2>b<tr><th>x<th>y<tr><td>1<td>2<td>3",
        [{"a": "1", "b / x": "2", "b / y": "3"}],
    ),
    "missing and repeated headings": (
        "<tr><td><th>a<th>a<tr><th>1<td>2<td>3<td>4",
        [{"1": "1", "a": "2", "a 2": "3", "4": "4"}],
    ),
    "no headings": (
        "<tr><th>UPC<td>7<tr><th>Tax<td>0",
        [{"1": "UPC", "2": "7"}, {"1": "Tax", "2": "0"}],
    ),
    "groups, which end a span": (
        "<tfoot><tr><td colspan=99>f<thead><tr><td>a<td>b"
        "<tbody><tr><td rowspan=0>1<td rowspan=9>2<tr><tbody><tr><th>a<th>b<tr><td>3<td>4",
        [{"a": "1", "b": "2"}] * 2 + [{"a": "3", "b": "4"}, {"a": "f", "b": "f"}],
    ),
    "a table in a cell": (
        "<tr><th>a<tr><td colspan=x>10<sup>6</sup><table><tr><td>1<td>2</table>",
        [{"a": "10^6 1 2"}],
    ),
    "a hidden cell keeps its column": (
        "<tr><th>a<th>b<tr><td style='visibility:hidden'>1<td>2",
        [{"a": "", "b": "2"}],
    ),
    "cells for screen readers, and of icons": (
        "<tr><th class=sr-only>a<th>b<th>c<tr><td class=material-icons>edit<td>Pen<td>5",
        [{"a": "edit", "b": "Pen", "c": "5"}],
    ),
    "unseen text speaks for an empty cell only": (
        "<thead class=sr-only><tr><th><b class=sr-only>a</b><th>b<i class=material-icons>sort</i>"
        "<tbody><tr><td><i class=material-icons>check</i><b class=sr-only>Yes</b>"
        "<td><i class=material-icons>close</i>",
        [{"a": "Yes", "b": "close"}],
    ),
    "a hidden head": ("<thead hidden><tr><th>a<th>b<tbody><tr><td>1<td>2", [{"a": "1", "b": "2"}]),
    "a column that is hidden in some rows": (
        "<tr><th hidden>a<th>b<tr><td>1<td>2",
        [{"a": "1", "b": "2"}],
    ),
    "a column that is hidden in all": ("<tr><th hidden>a<th>b<tr><td hidden>1<td>2", [{"b": "2"}]),
    "a first row with no value": (
        "<tr><th>UPC<td> <tr><th>Tax<td>0",
        [{"1": "UPC", "2": ""}, {"1": "Tax", "2": "0"}],
    ),
    "a row with no value under the headings": (
        "<tr><th>a<th>b<th>c<tr><th>UPC<td><td><tr><th>Tax<td>0<td>1",
        [{"a": "UPC", "b": "", "c": ""}, {"a": "Tax", "b": "0", "c": "1"}],
    ),
    "a last column with no heading": (
        "<tr><th>a<th>b<td><tr><td>1<td>2<td>3",
        [{"a": "1", "b": "2", "3": "3"}],
    ),
    "numbered code": (
        "<tr><td>1<td><pre>a</pre><tr><td>2<td><pre>b</pre>",
        [{"1": "1", "2": "a"}, {"1": "2", "2": "b"}],
    ),
    "only headings": ("<tr><th>a<th>b", []),
    "nothing": ("", []),
}


@pytest.mark.parametrize("shape", TABLES)
def test_a_dict_for_each_row(shape):
    html, rows = TABLES[shape]
    response = page(f"<div><table>{html}</table></div>")
    assert response.css("table").table() == response.css("div").table() == rows


def test_no_table_gives_no_rows():
    assert page("<p>a").css("p").table() == page("<p>a").css("table").table() == []


@pytest.mark.parametrize(
    "rows",
    [
        "<tr><td colspan=1000 rowspan=65534>a",
        f"<tr><td colspan={'9' * 5000}>a",
        "<tr>" + "<td rowspan=0>a" * 500 + "<tr>" * 500,
        "<tr>" + "<th>a" * 500 + "<tr><td>b" * 500,
    ],
    ids=["both spans", "a long number", "spans to the end", "short rows"],
)
def test_a_table_that_would_swell_is_refused(rows):
    with pytest.raises(Skip, match="table spans too large"):
        page(f"<table>{rows}</table>").css("table").table()
