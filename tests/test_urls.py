import pytest

from chaser_trio import InvalidRequest, urls


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("books.example", "starts with http://"),
        ("file:///etc/hosts", "starts with http://"),
        (None, "starts with http://"),
        ("http://", "not a valid URL"),
        ("https://books.example/\ud800", "not a valid URL"),
        ("http://me:secret@books.example:99999/\n", "not a valid URL"),
        ("me:secret@books.example", "starts with http://"),
    ],
)
def test_a_bad_url_gets_one_line_without_its_password(url, message):
    with pytest.raises(InvalidRequest, match=message) as caught:
        urls.parse(url)
    assert "secret" not in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "origin", "host"),
    [
        ("http://a/", "http://a", "a"),
        ("https://books.example:8443/a:b", "https://books.example:8443", "books.example"),
        ("http://[::1]/", "http://[::1]", "[::1]"),
        ("http://[::1]:81/", "http://[::1]:81", "[::1]"),
    ],
)
def test_origin_and_host(url, origin, host):
    assert (urls.origin_of(url), urls.host_of(url)) == (origin, host)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a#x", "a", True),
        ("?b=1&a=2", "?a=2&b=1", True),
        ("%7euser/%c3%a9", "~user/%C3%A9", True),
        ("aB", "Ab", False),
        ("?a=1&a=2", "?a=2&a=1", False),
        ("a%2Fb", "a/b", False),
        ("?a=%26b", "?a=&b", False),
        ("b&a", "a&b", False),
    ],
)
def test_which_spellings_name_the_same_page(one, other, same):
    one, other = (urls.canonical(f"https://books.example/{rest}") for rest in (one, other))
    assert (one == other) is same


def test_only_credentials_are_hidden():
    assert urls.without_password("socks5://me:p@ss@proxy:1/") == "socks5://***@proxy:1/"
    assert urls.without_password("http://me:se/c ret@books.example/") == "http://***@books.example/"
    assert urls.without_password("http://books.example:81/@me") == "http://books.example:81/@me"
    assert urls.without_password("https://books.example/@me") == "https://books.example/@me"


def test_a_sentence_keeps_its_words_around_a_password_or_an_at_sign():
    assert urls.without_password("bad: 'me:se/cret@host:1' here") == "bad: '***@host:1' here"
    assert urls.without_password("see /x, http://me:pw@host/") == "see /x, http://***@host/"
    for sentence in ("error: it takes NAME=@FILE", "http://host:81 says: write to me@host"):
        assert urls.without_password(sentence) == sentence
