"""How one trapper's session stands, and what each answer says of it.

A lease carries the number of its login. An expired answer under the current number calls for one
more login, however many requests notice. One under an older number says nothing.
"""

from typing import TYPE_CHECKING

import attrs

from chaser_trio import reasons
from chaser_trio.policy.outcome import Attempt
from chaser_trio.sessions.login import Login

if TYPE_CHECKING:
    from chaser_trio.frontier.queued import QueuedRequest

MAX_FUTILE_LOGINS = 3  # in a row; more might lock the account
STRIKES = 3  # logins in a row after which one URL was the first to be sent, and was turned away


@attrs.define
class SessionState:
    """`proven` is the latest login that has brought a good page, or the one that this run found."""

    login: Login
    proven: int
    needs_login: bool
    witness: str | None = None  # a page that was good, with which a later login can be tested
    turned_away: str | None = None  # the URL at which the session last expired
    trusts_scripts: bool = True  # a refusal of a page's script means that the session has expired
    _script_refusals: dict[str, int] = attrs.Factory(dict)  # the login of each page's first one
    _first_sent: str | None = ""  # since this run's latest login; None until there is one
    _suspect: tuple[str, int] = ("", 0)  # a URL, and its strikes

    @property
    def futile_logins(self) -> int:
        """How many in a row have brought no good page."""
        return self.login.number - self.proven

    def logged_in(self, login: Login) -> None:
        """Let the session's requests go on."""
        self.login, self.needs_login, self._first_sent = login, False, None

    def sending(self, queued: "QueuedRequest") -> None:
        """Note a request that is leased under the current login."""
        if self._first_sent is None:
            self._first_sent = queued.asked_for

    def answered(self, login: Login, queued: "QueuedRequest", attempt: Attempt) -> None:
        """Note an answer that was not expired. A public page proves no doubtful login."""
        status = attempt.status or 0
        is_good = attempt.sent_at is not None and (
            status // 100 == 2 or status in (304, *reasons.GONE_STATUSES)
        )
        if attempt.kept:  # a download got further, so the session may well run out there again
            is_good, self._first_sent, self._suspect = True, "", ("", 0)
        if is_good and (queued.state.has_expired or not login.is_doubtful):
            self.proven = max(self.proven, login.number)
            is_private = queued.state.has_expired
            is_page = status == 200 and queued.is_plain_get and not queued.state.part
            if is_page and (is_private or not self.witness):
                self.witness = queued.url

    def expired(self, login: Login, queued: "QueuedRequest") -> bool:
        """Note an expired answer, and say whether the URL itself is closed to this account."""
        if login.number != self.login.number:
            return False
        if (url := queued.asked_for) == self._first_sent:
            self._first_sent = ""
            self._suspect = (url, self._suspect[1] + 1 if self._suspect[0] == url else 1)
            if self._suspect[1] >= STRIKES and self.futile_logins <= 1:
                self._suspect, self._first_sent = ("", 0), None
                return True
        self.needs_login, self.turned_away = True, url
        return False

    def script_refused(self, login: Login, queued: "QueuedRequest") -> None:
        """Note that a page's script was turned away.

        If that happens to one page under two logins, it asks for something that is closed to this
        account. Every page of the site may do so, and each would cost a login.
        """
        first = self._script_refusals.setdefault(queued.asked_for, login.number)
        if first != login.number and not login.is_doubtful:
            self.trusts_scripts = False
        elif login.number == self.login.number:
            self.needs_login, self.turned_away = True, queued.asked_for
