"""The parser's side of sessions: it runs a trapper's login whenever the frontier asks for one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import anyio
from msgspec.structs import replace

from chaser_trio.actors import messages as m
from chaser_trio.actors.parser.requester import ParserContext, Requester
from chaser_trio.errors import ChaserError, FetchFailed, LoginFailed
from chaser_trio.frontier import kinds
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.harm.guard import offers_logout
from chaser_trio.policy.outcome import describe
from chaser_trio.policy.scope import Provenance
from chaser_trio.policy.url_words import UrlWords
from chaser_trio.request import Request, checked_headers
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import call, first_cause
from chaser_trio.sessions.login import Login, SessionConfig, is_turned_away, matches, page_of
from chaser_trio.sessions.pages import login_form, looks_like_login, typed_names

POLL_SECONDS = 0.1  # while another worker logs in


async def keep_logged_in(context: ParserContext, session: SessionConfig) -> None:
    """Runs until it is cancelled or raises `LoginFailed`, and takes no callback's slot."""
    while True:
        turn = await context.frontier.ask(m.NextLogin(context.index))
        if turn is None:
            await anyio.sleep(POLL_SECONDS)
            continue
        requester = _LoginRequester(context)
        with requester.running():
            await context.frontier.send(await _log_in(context, session, turn, requester))
        if requester.was_stopped:
            return


async def _log_in(
    context: ParserContext, session: SessionConfig, turn: m.LoginTurn, requester: "_LoginRequester"
) -> m.LoggedIn:
    """After a login that brought no good page, the turn has a witness, to test this one with."""
    log, name = context.config.log, context.driver.trapper.name
    try:
        with requester.aside():
            was_closed = not await _can_see(turn.witness, session, turn.login, requester)
        assert session.login
        headers = await call(session.login)
        if not (headers is None or isinstance(headers, Mapping)):
            raise TypeError(f"a login returns headers or None, not a {type(headers).__name__}")
        login = replace(turn.login, is_ready=True, headers=dict(checked_headers(headers).pairs))
        if requester.pages:
            login = _as_seen(login, requester.pages, session)
        is_proven = was_closed and await _can_see(turn.witness, session, login, requester)
    except Exception as raised:
        raise _failure(name, first_cause(raised))  # noqa: B904  (it sets its own cause)
    log.info("logged in", trapper=name, number=login.number)
    if login.is_doubtful:
        log.warning("the login ended on a page that asks for a password", trapper=name)
    return m.LoggedIn(context.index, login, is_proven)


def _as_seen(login: Login, pages: Sequence[Response], session: SessionConfig) -> Login:
    """With what the login's own pages tell of how to know them again."""
    first, last = pages[0], pages[-1]
    # In a browser, the first page to come back is the one after the password was typed.
    way = [] if login_form(first) else [hop.url for hop in first.history]
    url = next(filter(looks_like_login, way), first.url)
    form = next(filter(None, map(login_form, pages)), None)
    names = tuple(sorted(typed_names(form))) if form else ()
    is_doubtful = not login.headers and bool(login_form(last)) and not offers_logout(last)
    if is_doubtful and session.logged_out and not matches(last, session.logged_out):
        names, is_doubtful = (), False  # members get the form too, so it shows nothing
    return replace(
        login,
        page=page_of(url),
        commands=UrlWords.of(url).commands if form else {},  # else the query may hold a secret
        form=names,
        is_doubtful=is_doubtful,
    )


async def _can_see(
    url: str | None, session: SessionConfig, login: Login, requester: Requester
) -> bool:
    if url is None:
        return False
    try:
        response = await requester.fetch(Request(url, headers=login.headers))
    except FetchFailed:
        return False
    if session.expired:
        return not await call(session.expired, response)
    return not is_turned_away(response, url, login, logged_out=session.logged_out)


def _failure(trapper: str, error: BaseException) -> LoginFailed:
    """A form may put the password in a URL's query, so none is shown, nor the error that has it."""
    if isinstance(error, FetchFailed):
        cause = f"cannot fetch {page_of(error.failure.url)} ({error.failure.reason})"
    else:
        cause = str(error) if isinstance(error, ChaserError) else describe(error)
    failure = LoginFailed(f"{trapper} could not log in: {cause}")
    failure.__cause__ = None if isinstance(error, FetchFailed | LoginFailed) else error
    return failure


class _LoginRequester(Requester):
    """Its first request is trusted as a seed is, and the others as that seed's links are."""

    kind = kinds.LOGIN

    def __init__(self, context: ParserContext) -> None:
        super().__init__(context)
        self.pages: list[Response] = []
        self._from_start, self.urljoin = self.urljoin, self._urljoin
        self._first: Provenance | None = None

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What the block fetches is no part of the login that follows."""
        yield
        self.pages, self._first = [], None

    async def _ask(self, request: Request, reuse_key: str = "") -> m.Page:
        page = await super()._ask(request, reuse_key)
        self._first = self._first or page.queued.provenance
        self.pages += [page.response] if page.response else []
        return page

    def _provenance(self, request: Request, parent: QueuedRequest | None) -> Provenance:
        return self._first or super()._provenance(request, parent)

    def _urljoin(self, reference: str) -> str:
        return self.pages[-1].urljoin(reference) if self.pages else self._from_start(reference)
