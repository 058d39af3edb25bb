import pytest

from tests.extract.pages import page


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('window.a = {"b": [1, "};"]}; var c = [2]', [{"b": [1, "};"]}, [2]]),
        (
            "a={b:'it\\'s \\x41',c:!0,d:undefined,7:[1,],/* } */}",
            [{"b": "it's A", "c": True, "d": None, "7": [1]}],
        ),
        ('a = JSON.parse(\'{"b": "\\u00e9"}\')', [{"b": "é"}]),
        ('a = JSON.parse("{\\"b\\": 1}")', [{"b": 1}]),
        ("a = {b: f()}; c = {d: e}; g = {h: 1}", [{"h": 1}]),
        ("// a = [1]\nb = 'c = [2]'; if (d == [3]) e = {}", []),
        ("a = " + "[" * 50_000, []),
        ("a = " + "[" * 5000 + "]" * 5000, []),
    ],
    ids=range(8),
)
def test_literals_are_read_and_code_is_passed_over(script, expected):
    assert page(f"<script>{script}</script>").embedded_json == expected


def test_json_blocks_are_read_and_a_broken_one_is_counted():
    response = page(
        '<script id=__NEXT_DATA__ type=application/json>{"a": 1}</script>'
        '<script type=application/ld+json>{"b": 2}</script>'
        "<script type=text/template>c = [3]</script>"
        "<script type=application/json>{</script>"
    )
    assert response.embedded_json == [{"a": 1}]
    assert response.left_out == {"unreadable embedded JSON": 1}
