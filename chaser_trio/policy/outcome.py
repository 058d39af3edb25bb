"""How a try went, and how a URL ended."""

from collections.abc import Collection
from traceback import walk_tb
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import force_setattr

from chaser_trio import reasons
from chaser_trio.errors import Retry, Skip
from chaser_trio.policy.faults import Fault, FetchError

State = Literal["done", "redirected", "failed", "skipped"]

CALLBACK_ERROR = "callback error"
PARSER_DIED = "parser died"

_MAX_DETAIL = 500


def _storable_text(text: str) -> str:
    return text[:_MAX_DETAIL].replace("\0", "").encode(errors="replace").decode()


def _raised_by_user(error: BaseException) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    return bool(modules) and not modules[-1].startswith("chaser_trio.")


class Outcome(Struct, frozen=True):
    """How a URL ended."""

    state: State
    reason: str = ""
    status: int | None = None
    detail: str = ""  # a cause, or a new URL
    is_duplicate: bool = False  # which a user's own `Skip("duplicate")` is not
    is_shell: bool = False  # an empty shell, which was not rendered
    is_users_skip: bool = False

    def __post_init__(self) -> None:
        if self.reason or self.detail:
            force_setattr(self, "reason", _storable_text(self.reason))
            force_setattr(self, "detail", _storable_text(self.detail))

    @classmethod
    def of_status(cls, status: int, handled: Collection[int] = ()) -> Self:
        """The end of a request that was answered. One that is "done" goes to the callback."""
        if status < 400 or status in handled:
            return cls("done", status=status)
        return cls("failed", f"HTTP {status}", status)

    @classmethod
    def of_duplicate(cls, status: int | None) -> Self:
        """The end of a chain of redirects that came second to its page."""
        detail = "a redirect led to a page that was reached before"
        return cls("skipped", reasons.DUPLICATE, status, detail, is_duplicate=True)

    @classmethod
    def of_dead_host(cls, host: str) -> Self:
        """The end of a request to a host that has been given up."""
        return cls("failed", "host down", detail=f"{host} stopped answering")

    @classmethod
    def of_closed_page(cls, status: int | None) -> Self:
        """The end of a request that looks logged out whatever the login."""
        return cls("failed", "not for this account", status, "it is turned away after each login")

    @classmethod
    def of_error(cls, error: BaseException, status: int | None) -> Self:
        """The end of a request for which the transport or the user's code raised."""
        match error:
            case Skip(reason=reason):
                return cls("skipped", reason, status, is_users_skip=_raised_by_user(error))
            case Retry(reason=reason):
                return cls("failed", reason, status)
            case FetchError(fault=fault):
                state: State = "skipped" if fault is Fault.PRIVATE else "failed"
                return cls(state, fault.value, detail=str(error))
        return cls("failed", CALLBACK_ERROR, status, describe(error))


CANCELLED = Outcome("skipped", "cancelled")


class Attempt(Struct, frozen=True, kw_only=True):
    """One try, as the network saw it."""

    sent_at: float | None = None  # None if nothing was written: a refusal, a cache hit, no route
    took: float = 0.0
    status: int | None = None
    fault: Fault | None = None
    unsent: bool = False  # the server certainly did not act on it
    retry_after: float | None = None
    size: int = 0
    kept: int = 0  # bytes of a file that the next try need not ask for, if this one added to them
    from_cache: bool = False
    from_private: bool = False  # the answer came from a private address
    may_be_logged_in: bool = False  # it sent cookies, or was given some
    expired: bool = False  # the answer shows that the session has run out
    script_url: str = ""  # the answer that shows it was to this request of the page's scripts
    rendered: bool = False
    passed_over: bool = False  # it was not rendered, since that did nothing for pages like it
    scroll_cut: str = ""  # why scrolling did not bring all
    interacted: bool = False  # the request's `interact` has run
    note: str = ""  # how the page was got, for `chaser why`

    @property
    def used_network(self) -> bool:
        """Whether it says anything of the host or the proxy."""
        if self.fault:
            return self.fault not in (Fault.NOT_CACHED, Fault.PRIVATE, Fault.DESCRIPTORS)
        return self.sent_at is not None


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
