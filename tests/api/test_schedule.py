from datetime import datetime

import pytest

from chaser_trio.api import schedule


def due(line, now, last=None):
    now, last = datetime.fromisoformat(now), datetime.fromisoformat(last or now)
    return schedule.next_due(line, "Europe/Paris", now=now, last=last).isoformat()[:16]


@pytest.mark.parametrize(
    ("line", "now", "last", "expected"),
    [
        ("@daily", "2026-01-10T12:00Z", None, "2026-01-10T23:00"),
        ("30 2 * * *", "2026-03-29T00:00Z", None, "2026-03-29T01:00"),  # 02:30 is skipped
        ("30 2 * * *", "2026-10-25T00:31Z", None, "2026-10-26T01:30"),  # 02:30 comes twice
        ("30 2 * * *", "2026-10-25T01:10Z", None, "2026-10-26T01:30"),
        ("0 6 * * *", "2026-01-10T04:58Z", "2026-01-10T05:00Z", "2026-01-11T05:00"),  # set back
        ("0 6 * * *", "2026-01-10T04:58Z", "2036-01-10T05:00Z", "2026-01-10T05:00"),  # was wrong
    ],
)
def test_a_time_comes_once_whatever_the_clock_does(line, now, last, expected):
    assert due(line, now, last) == expected


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("schedule", "every day", "the wrong number of fields"),
        ("schedule", "0 25 * * *", "an impossible hour"),
        ("schedule", "0 0 30 2 *", "an impossible day of month"),
        ("timezone", "paris", "did you mean 'Europe/Paris'"),
        ("timezone", "../x", "there is no time zone"),
        ("each", "div >> p", "'>' cannot stand there"),
        ("each", "div >", "it ends too early"),
    ],
)
def test_bad_input_gets_a_plain_cause(service, site, field, value, cause):
    answer = service.post("/crawls", json={"urls": [site.url], field: value})
    [error] = answer.json()["detail"]
    assert (answer.status_code, error["loc"]) == (422, ["body", field])
    assert cause in error["msg"]
