import pytest

from chaser_trio.headers import Headers


@pytest.mark.parametrize("others", [[], [("Vary", "a"), ("vary", "b")]])
@pytest.mark.parametrize("values", [[""], ["a=1, b"], ["a=1", "", "b=2"]])
def test_repeats_are_joined_and_can_still_be_had_apart(others, values):
    headers = Headers([*(("Set-Cookie", value) for value in values), *others])
    headers.get_list("set-cookie").clear()
    assert headers.get_list("SET-COOKIE") == values
    assert headers["set-cookie"] == headers.get("Set-Cookie") == ", ".join(values)
    assert list(headers) == ["set-cookie", *(["vary"] if others else [])]
    assert (headers.get("absent"), headers.get_list("absent")) == (None, [])
