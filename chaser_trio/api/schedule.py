"""When a job's next pass is due. The time is an argument, and nothing here waits."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from chaser_trio.errors import suggest

# As in cron, a clock that goes back by more than this was wrong, and the new time counts.
CORRECTION = timedelta(hours=3)

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FORM = "a cron line is minute, hour, day of month, month and day of week, as in '0 6 * * *'"


def check_line(line: str) -> str:
    """Raises `ValueError` with the cause."""
    try:
        next(_times(line, datetime.now(UTC)))
    except CronSimError as error:
        cause = str(error).lower().replace("-", " ").replace("bad", "an impossible")
        raise ValueError(f"{line!r} has {cause.replace('wrong', 'the wrong')}; {_FORM}") from None
    except StopIteration:
        raise ValueError(f"{line!r} names a day that never comes") from None
    return line


def check_zone(name: str) -> str:
    """Raises `ValueError` with the cause."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = sorted(available_timezones())
        meant = [zone for zone in zones if f"/{zone}".lower().endswith(f"/{name}".lower())]
        hint = f"; did you mean {meant[0]!r}?" if meant else suggest(name, zones)
        raise ValueError(
            f"there is no time zone {name!r}{hint or '; write it as in Europe/Paris'}"
        ) from None
    return name


def zone_of(name: str | None) -> ZoneInfo:
    """With no name, the server's."""
    return ZoneInfo(name) if name else get_localzone()


def next_due(line: str, zone: str | None, *, now: datetime, last: datetime) -> datetime | None:
    """The line's first time after both `now` and the start of the `last` pass."""
    after = last if now < last <= now + CORRECTION else now
    times = (each.astimezone(UTC) for each in _times(line, after.astimezone(zone_of(zone))))
    # In the hour that autumn repeats, cronsim may give a time of its first round.
    return next((each for each in times if each > after), None)


def in_words(line: str, zone: str | None) -> str:
    """Like `At 06:00 every day (Europe/Paris)`."""
    return f"{_times(line, datetime.now(UTC)).explain()} ({zone_of(zone)})"


def _times(line: str, after: datetime) -> CronSim:
    return CronSim(_NICKNAMES.get(line.strip().lower(), line), after)
