"""The fetcher's side of sessions: whether an answer shows that the login has run out."""

from chaser_trio.actors.fetcher.hooks import HookError
from chaser_trio.actors.messages import Lease
from chaser_trio.config import CrawlConfig
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import call
from chaser_trio.sessions.login import Login, is_turned_away


def may_expire(lease: Lease) -> bool:
    """Whether its answer is to be tested."""
    return bool(lease.session and lease.queued.kind.needs_login)


async def has_expired(config: CrawlConfig, lease: Lease, response: Response) -> bool:
    """The user's own test is shown only whole answers that are no redirect."""
    queued, leased, status = lease.queued, lease.session, response.status
    session = config.trappers[queued.trapper].session
    assert leased and session
    if session.expired:
        is_whole = status >= 400 or (status < 300 and not response.body_dropped)
        try:
            return is_whole and bool(await call(session.expired, response))
        except Exception as error:
            raise HookError from error
    applies = leased.is_own_site and bool(session.login or session.logged_out)
    return applies and is_turned_away(
        response,
        queued.asked_for,
        leased.login,
        logged_out=session.logged_out,
        is_repeat=queued.state.has_expired,
    )


def login_for_scripts(config: CrawlConfig, lease: Lease) -> Login | None:
    """None unless the default test applies to what the page's scripts ask for."""
    session, leased = config.trappers[lease.queued.trapper].session, lease.session
    if not (session and session.login and leased) or session.expired:
        return None
    applies = leased.is_own_site and leased.trusts_scripts and may_expire(lease)
    return leased.login if applies else None
