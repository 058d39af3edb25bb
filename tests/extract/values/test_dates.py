from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from chaser_trio import Selector
from chaser_trio.testing import FakeResponse

DAY = date(2026, 3, 4)
NOON = datetime(2026, 3, 5, 12, tzinfo=UTC).timestamp()
PARIS = timezone(timedelta(hours=1))


def page(body, language="", **headers):
    html = f'<html lang="{language}"><body>{body}'
    return FakeResponse(html=html, headers=headers).replace(fetched_at=NOON)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("", "2026-03-04", DAY),
        ("de", "2026-03-04T10:30:00.123+01:00", datetime(2026, 3, 4, 10, 30, tzinfo=PARIS)),
        ("", "2026-03-04T10:30Z", datetime(2026, 3, 4, 10, 30, tzinfo=UTC)),
        ("", "Wed, 04 Mar 2026 10:30:00 +0100", datetime(2026, 3, 4, 10, 30, tzinfo=PARIS)),
        ("en", "Posted on March 4th, 2026 at 3:05 pm by Ann", datetime(2026, 3, 4, 15, 5)),
        ("en", "the 4th of March, 2026; updated 9 May 2026", DAY),
        ("de", "4. März 2026", DAY),
        ("", "4. März 2026", DAY),
        ("de-AT", "04.03.26 um 10:30 Uhr", datetime(2026, 3, 4, 10, 30)),
        ("es", "4 de marzo de 2026", DAY),
        ("fr", "1er mars 2026", date(2026, 3, 1)),
        ("ru", "4 марта 2026 г.", DAY),
        ("hu", "2026. március 4.", DAY),
        ("ja", "2026年3月4日", DAY),
        ("pl", "4 listopada 2026", date(2026, 11, 4)),
        ("hr", "4. listopada 2026.", date(2026, 10, 4)),
        ("en-US", "03/04/2026", DAY),
        ("en_gb", "04/03/2026", DAY),
        ("", "13/04/2026", date(2026, 4, 13)),
        ("x-nonsense", "04/04/2026", date(2026, 4, 4)),
        ("en", "Yesterday", DAY),
        ("en", "Posted 3 days ago", date(2026, 3, 2)),
        ("de", "vor 20 Stunden", DAY),
    ],
)
def test_a_date_is_read_in_the_language_of_its_page(language, text, expected):
    response = page(f"<p>{text}</p>", language)
    assert response.css("p").date() == expected
    assert not response.left_out


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "03/04/2026"),
        ("en", "03/04/2026, changed 13/04/2026"),
        ("en", "March 2026"),
        ("en", "March 4"),
        ("en", "12"),
        ("en", "2 months ago"),
        ("en", "31 February 2026"),
        ("de", "Version 1.2.10"),
    ],
)
def test_what_is_ambiguous_or_partial_is_none_and_counted(language, text):
    response = page(f"<p>{text}</p>", language)
    assert response.css("p").date() is None
    assert response.left_out == {"ambiguous or partial date": 1}


def test_the_date_for_machines_comes_before_the_words():
    response = page('<p>On <time datetime="2026-03-04">Wednesday</time><meta content="2026-03-04">')
    assert [response.css(query).date() for query in ("time", "p", "meta")] == [DAY] * 3
    assert response.css("table").date() is None


def test_yesterday_stays_the_same_day_while_the_page_is_unchanged():
    first = page("<p>yesterday", **{"Last-Modified": "Thu, 05 Mar 2026 08:00:00 GMT"})
    later = first.replace(fetched_at=NOON + 3 * 86400)
    assert first.css("p").date() == later.css("p").date() == DAY


def test_a_selector_with_no_response_has_no_yesterday():
    assert Selector("<p>yesterday").css("p").date() is None
    assert Selector("<html lang=de><p>04.03.2026").css("p::text").date() == DAY
    assert Selector("<a><b>2026-03-04</b></a>", type="xml").css("b").date() == DAY


def test_yesterday_counts_from_the_first_copy_of_a_page_that_a_304_has_confirmed():
    first = page("<p>yesterday")
    later = first.replace(fetched_at=first.fetched_at + 86_400, unchanged_since=first.fetched_at)
    assert later.css("p").date() == first.css("p").date() is not None
