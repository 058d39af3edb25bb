"""The frontier's side of sessions: it holds their requests while one worker logs in.

Each login has cookie jars of its own. So it starts logged out, and no late answer under an earlier
login can overwrite its cookies.
"""

from collections.abc import Sequence

from msgspec import Struct, convert
from msgspec.structs import asdict, replace

from chaser_trio import urls
from chaser_trio.actors import messages as m
from chaser_trio.actors.channels import Inbox
from chaser_trio.config import CrawlConfig
from chaser_trio.errors import LoginFailed
from chaser_trio.frontier.queued import QueuedRequest
from chaser_trio.policy.cookies import Cookie, site_of
from chaser_trio.sessions.login import LocalStorage, Login, merged, page_of, when_cookies_run_out
from chaser_trio.sessions.state import MAX_FUTILE_LOGINS, SessionState
from chaser_trio.state.store import FrontierStore

RECORDS = "session"


class _Session(Struct):
    state: SessionState
    local_storage: LocalStorage
    held: list[QueuedRequest] = []
    asker: int | None = None  # the number of the parser's question, when to log in
    cookies: dict[object, Cookie] = {}  # that the login under way has set, by their ids


class Sessions:
    """The sessions of a crawl's trappers, by their indexes."""

    def __init__(
        self, config: CrawlConfig, store: FrontierStore, inbox: Inbox[m.ToFrontier]
    ) -> None:
        self._config, self._store, self._inbox = config, store, inbox
        self._sessions: dict[int, _Session] = {}

    async def open(self) -> None:
        """Resume the stored sessions. An offline crawl needs no login."""
        is_online = self._config.settings.cache_mode != "offline"
        for index, trapper in enumerate(self._config.trappers):
            if trapper.session:
                login = await self._stored_login(index)
                needs_login = is_online and bool(trapper.session.login) and not login.is_ready
                state = SessionState(login, proven=login.number, needs_login=needs_login)
                self._sessions[index] = _Session(state, await self._stored_storage(index, login))

    @property
    def pages_held(self) -> int:
        """They take their room in the page budget."""
        return sum(queued.kind.is_page for each in self._sessions.values() for queued in each.held)

    def state_of(self, queued: QueuedRequest) -> SessionState | None:
        """That of the session that must be logged in for this request."""
        session = self._sessions.get(queued.trapper) if queued.kind.needs_login else None
        if session and session.state.login.has_run_out(self._config.clock()):
            session.state.needs_login = self._config.settings.cache_mode != "offline"
        return session.state if session else None

    def lease(self, queued: QueuedRequest) -> m.SessionLease | None:
        """What goes out with the request."""
        if not (queued.kind.has_session and (session := self._sessions.get(queued.trapper))):
            return None
        login = session.state.login
        if queued.kind.needs_login:
            session.state.sending(queued)
        name = f"{_name(queued.trapper)}{login.number}"
        is_own, trusts_scripts = _is_own(queued, login), session.state.trusts_scripts
        return m.SessionLease(name, login, session.local_storage, is_own, trusts_scripts)

    def hold(self, queued: QueuedRequest) -> None:
        """Keep the request until its session has logged in."""
        self._sessions[queued.trapper].held.append(queued)

    def learn(self, fetched: m.Fetched, cookies: Sequence[Cookie]) -> bool:
        """Take a result into account, and say whether its URL is closed to this account."""
        if not (leased := fetched.lease.session):
            return False
        queued, attempt = fetched.lease.queued, fetched.result.attempt
        index, session = queued.trapper, self._sessions[queued.trapper]
        state, proven = session.state, session.state.proven
        if queued.kind.makes_login:
            session.cookies |= {each.id: each for each in cookies}
        if attempt.script_url:
            self._script_refused(state, leased.login, queued, attempt.script_url)
            return False
        if attempt.expired:
            return state.expired(leased.login, queued)
        if queued.kind.needs_login and leased.is_own_site:
            state.answered(leased.login, queued, attempt)
        if state.proven != proven:
            self._store.put_record(RECORDS, f"{index} proven", state.proven)
        if fetched.local_storage and leased.login.number == state.login.number:
            session.local_storage = merged(
                session.local_storage, leased.local_storage, fetched.local_storage
            )
            stored = {str(state.login.number): session.local_storage}
            self._store.put_record(RECORDS, f"{index} storage", stored)
        return False

    def await_turn(self, number: int, index: int) -> None:
        """Keep the parser's question until the session must log in."""
        self._sessions[index].asker = number

    async def start_logins(self) -> None:
        """Raises `LoginFailed` if another would be futile."""
        for index, session in self._sessions.items():
            if session.held and session.asker is not None:
                has_lock = await self._store.try_lock(_name(index))
                stored = await self._stored_login(index)
                own = session.state.login
                if stored.is_ready and (stored.number > own.number or not own.is_ready):
                    session.local_storage = await self._stored_storage(index, stored)
                    self._go_on(index, stored)  # another worker has logged in
                else:
                    turn = await self._begin_login(index, stored) if has_lock else None
                    self._inbox.answer(session.asker, turn)
                    session.asker = None

    def logged_in(self, message: m.LoggedIn) -> None:
        """Store the login, and let the session's requests go on."""
        index, cookies = message.trapper, self._sessions[message.trapper].cookies.values()
        runs_out = when_cookies_run_out(cookies, self._config.clock())
        login = replace(message.login, runs_out=runs_out)
        self._store.put_record(RECORDS, f"{index} login", asdict(login))
        if message.is_proven:
            self._sessions[index].state.proven = login.number
        self._go_on(index, login)

    def _script_refused(
        self, state: SessionState, login: Login, queued: QueuedRequest, url: str
    ) -> None:
        if not state.trusts_scripts:
            return
        state.script_refused(login, queued)
        if not state.trusts_scripts:
            self._config.log.warning(
                "a script is turned away even after a new login, so pages may lack data",
                url=queued.url,
                request=page_of(url),
            )

    async def _begin_login(self, index: int, stored: Login) -> m.LoginTurn:
        session, trapper = self._sessions[index], self._config.trappers[index]
        state, proven = session.state, await self._store.record(RECORDS, f"{index} proven")
        state.login = replace(stored, is_ready=False, headers={}, runs_out=None)
        state.proven = max(state.proven, proven if isinstance(proven, int) else 0)
        if not (trapper.session and trapper.session.login):
            raise LoginFailed(f"the session of {trapper.name} has expired, and has no login")
        if state.futile_logins >= MAX_FUTILE_LOGINS:
            at = f", last at {page_of(state.turned_away)}" if state.turned_away else ""
            raise LoginFailed(
                f"{trapper.name} logged in {MAX_FUTILE_LOGINS} times and was still turned away"
                f"{at}; is the password right?"
            )
        witness = state.witness if state.futile_logins else None
        state.login = replace(state.login, number=stored.number + 1, user=trapper.session.user)
        session.local_storage, session.cookies = {}, {}
        self._store.put_record(RECORDS, f"{index} login", asdict(state.login))
        await self._store.forget_jars(_name(index))
        return m.LoginTurn(state.login, witness)

    def _go_on(self, index: int, login: Login) -> None:
        session = self._sessions[index]
        session.state.logged_in(login)
        self._store.unlock(_name(index))
        held, session.held = session.held, []
        for queued in held:
            self._store.put_back(queued, 0)

    async def _stored_login(self, index: int) -> Login:
        """It is ready only for the user that it was made for, while it lasts."""
        login = convert(await self._store.record(RECORDS, f"{index} login") or {}, Login)
        session = self._config.trappers[index].session
        is_own = session and login.user == session.user
        is_good = is_own and not login.has_run_out(self._config.clock())
        return login if is_good else replace(login, is_ready=False)

    async def _stored_storage(self, index: int, login: Login) -> LocalStorage:
        stored = await self._store.record(RECORDS, f"{index} storage") or {}
        by_login = convert(stored, dict[str, dict[str, dict[str, str]]])
        return by_login.get(str(login.number), {})


def _name(index: int) -> str:
    """It is followed by a login's number."""
    return f"session{index}."


def _is_own(queued: QueuedRequest, login: Login) -> bool:
    """A stranger's answer says nothing of the session."""
    hosts = {*queued.provenance.hosts, urls.host_of(login.page or queued.provenance.seed)}
    return site_of(urls.host_of(queued.asked_for)) in map(site_of, hosts)
