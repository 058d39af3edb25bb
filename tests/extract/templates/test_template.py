import pytest

from chaser_trio import ChaserError, Response, Template

SHELF = Response(
    url="https://shop.example/",
    headers={"content-type": "text/html"},
    body=b"<li><h3>Dune</h3><i>sand</i><i>spice</i></li><li><h3>Emma</h3><b>3</b></li>",
)


def test_each_match_gives_a_row():
    template = Template({"title": "h3", "tags[]": "i", "left": "b"}, each="li")
    assert template.rows(SHELF) == [
        {"title": "Dune", "tags": ["sand", "spice"], "left": None},
        {"title": "Emma", "tags": [], "left": "3"},
    ]


def test_without_each_the_page_gives_one_row():
    assert Template({"titles[]": "h3"}).rows(SHELF) == [{"titles": ["Dune", "Emma"]}]


def test_only_html_has_rows():
    data = SHELF.replace(headers={"content-type": "application/json"}, body=b"{}")
    assert Template({"title": "h3"}).rows(data) == []


@pytest.mark.parametrize("fields", [{"a": "h3["}, {"[]": "h3"}, {"a": "b", "a[]": "i"}])
def test_a_mistake_is_refused_at_once(fields):
    with pytest.raises(ChaserError):
        Template(fields)
