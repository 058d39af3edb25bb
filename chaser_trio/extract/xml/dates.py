"""Dates in feeds and sitemaps."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# The parser of RFC 822 would take "+01:00" or "GMT+0100" for no zone at all.
_OFFSET = re.compile(r"(?: ?(?:GMT|UTC)| )([+-]\d\d):?(\d\d)$")


def parse_date(text: str) -> datetime | None:
    """ISO 8601 or RFC 822, since either turns up anywhere. A time with no zone is in UTC."""
    for parse, form in (
        (datetime.fromisoformat, text.upper()),
        (parsedate_to_datetime, _OFFSET.sub(r" \1\2", text)),
    ):
        with suppress(ValueError, OverflowError):
            moment = parse(form)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
