import re
from base64 import b64decode

import pytest
from protego import Protego

from chaser_trio.policy.robots import (
    MAX_ROBOTS_BYTES,
    MAX_WILDCARDS,
    RobotsRules,
    product_token,
    robots_text,
    sitemaps_in,
)
from chaser_trio.urls import parse
from tests.support.machine import conformance_cases, shared

SITE = "https://books.example"
DEPARTURES = [1, 2, 74, 76, 89, 134, 135, 136, 137, 138]  # explained in docs/conformance.md


def allowed(text, *paths, token="chaser-trio"):
    rules = RobotsRules(text, token)
    return [path for path in paths if rules.allows(parse(SITE + path).href)]


def sample(name):
    return robots_text(shared(f"conformance/robots-samples/{name}.txt").read_bytes())


def test_the_public_cases_pass_but_for_the_listed_departures():
    def passes(case):
        text = robots_text(b64decode(case["robots_b64"]))
        rules = RobotsRules(text, product_token(case["user_agent"]))
        return rules.allows(parse(case["url"]).href) == case["allowed"]

    failed = [case for case in conformance_cases("robots") if not passes(case)]
    assert [case["id"] for case in failed] == [f"robots-{number}" for number in DEPARTURES]
    assert all(case["caveat"] for case in failed)


@pytest.mark.parametrize(("folder", "count"), [("robots-real", 198), ("robots-samples", 16)])
def test_real_files_are_read_as_protego_reads_them(folder, count):
    files = sorted(shared(f"conformance/{folder}").iterdir())
    assert len(files) == count
    for file in files:
        text = robots_text(file.read_bytes())
        rules, whole = RobotsRules(text, "chaser-trio"), Protego.parse(text)
        for path in re.findall(r"(?i)allow: *(/\S*)", text)[:200]:
            path = path.removesuffix("$")  # Protego takes an anchor for a literal too
            assert rules.allows(SITE + path) == whole.can_fetch(SITE + path, "chaser-trio"), file
        assert rules.crawl_delay == (whole.crawl_delay("chaser-trio") or 0), file
        assert set(sitemaps_in(text)) == set(whole.sitemaps), file


def test_the_examples_of_the_rfc():
    merging = sample("rfc9309-example-rule-group-merging")
    assert allowed(merging, "/foo", "/baz", "/x", token="examplebot") == ["/x"]
    assert allowed(merging, "/foo", "/baz") == ["/baz"]
    longest, paths = sample("rfc9309-example-longest-match-robots"), ["a.gif", "disallowed.gif"]
    assert allowed(longest, *(f"/example/page/{path}" for path in paths), token="foobot") == [
        "/example/page/a.gif"
    ]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"# caf\xe9\n"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r", b" # note\n\n"])
def test_the_longest_rule_wins_however_the_file_was_saved(start, end):
    body = start + end.join([b"User-agent: *", b"Disallow: /d/", b"Allow: /d/ok"])
    assert allowed(robots_text(body), "/", "/d/no", "/d/ok") == ["/", "/d/ok"]


@pytest.mark.parametrize(
    ("agent", "is_ours"),
    [("Chaser-Trio", True), ("chaser-trio/1.0", True), ("chaser", False), ("chaser-trio2", False)],
)
def test_only_a_group_with_the_whole_token_replaces_the_one_for_all(agent, is_ours):
    text = f"User-agent: *\nDisallow: /\nUser-agent: {agent}\nDisallow:"
    assert allowed(text, "/a") == (["/a"] if is_ours else [])


def test_a_line_cut_by_the_size_limit_is_no_rule():
    head, cut = b"User-agent: *\nDisallow: /d/\n#", b"\nAllow: /d/"
    body = head.ljust(MAX_ROBOTS_BYTES - len(cut), b"#") + cut
    for received in (body, body + b"only-this\n"):
        assert allowed(robots_text(received), "/d/x") == []


def test_many_agents_times_many_rules_do_not_multiply():
    agents = "".join(f"User-agent: a{n}\n" for n in range(14_000))
    rules = "".join(f"Disallow: /{n}/\n" for n in range(14_000))
    assert allowed(agents + rules, "/13999/", "/x", token="a7") == ["/x"]


def test_wildcards_do_not_backtrack():
    text = f"User-agent: *\nDisallow: /{'*a' * 500}*b$"
    assert allowed(text, "/" + "a" * 2000, "/" + "a" * 2000 + "b") == ["/" + "a" * 2000]


def test_wildcards_past_the_limit_disallow_more_and_never_less():
    rules = ["User-agent: *", f"Disallow: /{'*z' * MAX_WILDCARDS}", "Disallow: /a/*.pdf"]
    text = "\n".join([*rules, "Allow: /a/*.html", "Allow: /a/ok"])
    assert allowed(text, "/a/x.pdf", "/a/x.html", "/a/ok", "/b") == ["/a/ok", "/b"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("2.5", 2.5), ("86400", 86_400), *((bad, 0) for bad in ("", "soon", "-1", "nan", "inf"))],
)
def test_a_crawl_delay_is_a_number_of_seconds_or_nothing(value, seconds):
    text = f"User-agent: other\nCrawl-delay: 7\nUser-agent: *\nCrawl-delay: {value}"
    assert RobotsRules(text, "chaser-trio").crawl_delay == seconds


@pytest.mark.parametrize(
    ("user_agent", "token"),
    [
        ("chaser-trio/1.0", "chaser-trio"),
        ("MyBot (+https://books.example/crawler)", "MyBot"),
        ("Mozilla/5.0 (compatible; MyBot/1.0)", "MyBot"),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; Reader/2)", "Reader"),
        ("Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 MyBot/1.0", "MyBot"),
        ("Mozilla/5.0 (X11; +https://books.example/bot) Firefox/130.0", "Mozilla"),
        ("", "*"),
    ],
)
def test_the_token_is_the_crawlers_own_name(user_agent, token):
    assert product_token(user_agent) == token


def test_sitemaps_are_listed_once_and_do_not_end_a_group():
    text = f"User-agent: *\nSitemap: {SITE}/a.xml\nDisallow: /\nSITEMAP:{SITE}/a.xml\nSitemap:\n"
    assert (sitemaps_in(text), allowed(text, "/")) == ([f"{SITE}/a.xml"], [])


@pytest.mark.parametrize(
    ("rule", "blocked", "free"),
    [
        ("/*?", ["/a?", "/a?b"], ["/Why%3F"]),
        ("/Why%3f", ["/Why%3F"], ["/Why?"]),
        ("/a/b", ["/a/b", "/%61/b"], ["/a%2Fb"]),
        *((f"/a{c}b", [f"/a{c}b"], [f"/a%{ord(c):02X}b"]) for c in ";=&+,:@!"),
        ("/%7Eann/%62", ["/~ann/b", "/%7eann/b"], ["/%257Eann/b"]),
        ("/ツ b", ["/ツ b", "/%e3%83%84%20b"], ["/ツ"]),
        ("/a|{b}", ["/a|{b}", "/a%7C%7Bb%7D"], []),
        ("/100%", ["/100%", "/100%25"], ["/100%20"]),
        ("/a-%2A", ["/a-*", "/a-%2a"], ["/a-b"]),
        ("/a-%24", ["/a-$"], ["/a-"]),
        ("/a$b", ["/a$b"], ["/a"]),
        ("/a$", ["/a"], ["/a$", "/a?"]),
        ("/*.a$", ["/x.a.a"], ["/x.a.b"]),
        ("/a*a$", ["/aa"], ["/a"]),
        ("/?to=https://a", ["/?to=https://a", "/?to=https%3A%2F%2Fa"], []),
        ("/?q='", ["/?q='"], []),
        ("/*/a", ["/x?y=/a"], ["/x?y=%2Fa"]),
        ("/a\u2028b", ["/a\u2028b"], ["/a"]),
    ],
)
def test_rules_are_compared_by_octets(rule, blocked, free):
    assert allowed(f"User-agent: *\nDisallow: {rule}", *blocked, *free) == free


def test_a_rule_in_another_encoding_matches_its_own_octets():
    text = robots_text(b"User-agent: *\nDisallow: /caf\xe9")
    assert allowed(text, "/caf%E9", "/café", "/caf%EF%BF%BD") == ["/café", "/caf%EF%BF%BD"]


def test_a_reserved_character_counts_as_one_octet_of_a_rules_length():
    assert allowed("User-agent: *\nDisallow: /*?&\nAllow: /page", "/page?&") == ["/page?&"]
