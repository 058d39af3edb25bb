"""How a trapper asks to stay logged in."""

from collections.abc import Callable

import attrs


@attrs.frozen
class Session:
    """Keeps a trapper logged in. Each instance gets cookies and browser storage of its own.

    Set it as the trapper's `session`. `login` and `expired` are methods of the trapper, or their
    names.
    """

    login: Callable[..., object] | str | None = None
    """Runs before the first request, and again after each expiry. It may return headers."""
    expired: Callable[..., object] | str | None = None
    """Tells from a response whether the login has expired.

    By default, a 401, a redirect to the login page or the login's form in a page says so.
    """
    logged_out: str | None = attrs.field(default=None, kw_only=True)
    """A CSS query. A page with a match also shows that the login has expired."""
