"""The shop's members and their sessions."""

import secrets
import threading

DISCOUNTS = {"ann": 0.2, "bob": 0.4}
PASSWORD = "secret"
REQUESTS_PER_SESSION = 10  # and not seconds, so that even a quick crawl sees its session end


class ShopSessions:
    """The tokens that are logged in. One token serves as a cookie or as a bearer token."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, tuple[str, int]] = {}

    def log_in(self, username: str, password: str) -> str | None:
        """A new token, or None if the name or the password is wrong."""
        if username not in DISCOUNTS or password != PASSWORD:
            return None
        token = secrets.token_hex(16)
        self._open[token] = username, REQUESTS_PER_SESSION
        return token

    def use(self, token: str) -> str | None:
        """Spend one request of the session, and give its member. None if it has ended."""
        with self._lock:
            member, left = self._open.pop(token, (None, 0))
            if member and left > 1:
                self._open[token] = member, left - 1
            return member

    def log_out(self, token: str) -> None:
        """End the session, if there is one."""
        with self._lock:
            self._open.pop(token, None)
