"""Dates in feeds and sitemaps."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from email.utils import parsedate_to_datetime

# Hours east of UTC. The American names are RFC 822's. `IST` and `AST` each name several zones.
_ZONES = {
    name: hours
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT COT PET",
        -4: "EDT", -3.5: "NST", -3: "ADT ART BRT", -2.5: "NDT", -2: "BRST", 0: "GMT UT UTC WET Z",
        1: "BST CET MET MEZ WAT WEST", 2: "CAT CEST EET MESZ MEST SAST",
        3: "EAT EEST IDT MSK TRT", 4: "MSD", 5: "PKT", 5.75: "NPT", 7: "ICT WIB",
        8: "AWST HKT MYT PHT SGT WITA", 9: "JST KST WIT", 9.5: "ACST", 10: "AEST", 10.5: "ACDT",
        11: "AEDT", 12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
# The parser of RFC 822 takes whatever it does not know after the time for no zone at all.
_TIME = re.compile(
    r"(?P<moment>.*?\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M\b)? ?(?P<zone>[A-Z]+)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [A-Z]+| ?\(.*\))?(?P<year> \d{4})?"
)
_MAX_LENGTH = 100


def parse_date(text: str) -> datetime | None:
    """ISO 8601 or RFC 822, since either turns up anywhere.

    A time with no zone is in UTC. One in a zone that is not known gives None.
    """
    text = " ".join(text[:_MAX_LENGTH].upper().split())
    if not (time := _TIME.fullmatch(text)):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return None
    if time["sign"]:
        hours = int(time["hours"]) + int(time["minutes"] or 0) / 60
        offset = -hours if time["sign"] == "-" else hours
    elif (zone := time["zone"] or "UTC") in _ZONES:
        offset = _ZONES[zone]
    else:
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(time["moment"] + (time["year"] or ""))
            if time["half"]:
                moment = moment.replace(hour=moment.hour % 12 + 12 * (time["half"] == "PM"))
            return moment.replace(tzinfo=timezone(timedelta(hours=offset)))
    return None
