"""A place that notices are sent to, by Apprise.

An address holds secrets, and so may whatever Apprise says about it. Neither leaves this module.
"""

import logging
import re
from collections.abc import Iterable
from hashlib import sha256

from chaser_trio.alerts.notice import Notice
from chaser_trio.errors import SettingsError
from chaser_trio.runtime.extras import needs_extra

with needs_extra("notify", "--notify"):
    import apprise

_SCHEME = re.compile(r"\w{1,20}(?=://)")
_STATUS = re.compile(r"\berror=(\d{3})\b")
_LEVELS = {"failed": apprise.NotifyType.FAILURE, "changes": apprise.NotifyType.INFO}


class Destination:
    """The operator's address at this place among those of `--notify`."""

    def __init__(self, address: str, place: int) -> None:
        logging.getLogger("apprise").propagate = False
        scheme = _SCHEME.match(address := address.strip())
        self.name = f"{scheme[0]} (destination {place})" if scheme else f"destination {place}"
        self.id = sha256(address.encode(errors="replace")).hexdigest()[:12]
        self._apprise = apprise.Apprise()
        if not self._apprise.add(address):
            raise SettingsError(
                f"--notify: {self.name} is not an address that Apprise knows, such as "
                "json://host/path for a webhook or mailtos://user:password@host"
            )

    def send(self, notice: Notice) -> str | None:
        """None once it is delivered, or else why not. This blocks."""
        said: list[str] = []
        if self._apprise.notify(
            title=notice.title,
            body=notice.body,
            notify_type=_LEVELS.get(notice.kind, apprise.NotifyType.WARNING),
            body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for those that take HTML
            log_callback=lambda entry, _: said.append(entry.message),
        ):
            return None
        if status := _STATUS.search(" ".join(said)):
            return f"it answered with HTTP {status[1]}"
        return "it cannot be reached, or it refused the message"


def destinations(addresses: Iterable[str]) -> list[Destination]:
    """Raises `SettingsError` for an address that cannot be used."""
    return [Destination(each, place) for place, each in enumerate(dict.fromkeys(addresses), 1)]
