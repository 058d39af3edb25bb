"""`--login`: a login with no code."""

import hashlib
import re
from collections.abc import Mapping

import attrs

from chaser_trio.errors import FetchFailed, LoginFailed
from chaser_trio.extract.query.selector import Selector
from chaser_trio.policy.url_words import UrlWords
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.sessions import pages
from chaser_trio.sessions.login import page_of, shows_form
from chaser_trio.trappers.waiting import current_requester

MAX_SELF_POSTS = 5  # in a row; single sign-on takes one or two

_REFUSALS = (400, 401, 403, 422)
_SECRET_FIELD = re.compile("pass|pw|secret|pin|token|code|key|otp|wort|senha|clave|mdp", re.I)


@attrs.frozen
class FormLogin:
    """The login of `--login`: it fills in the page's form, and goes on as a browser would."""

    url: str
    fields: Mapping[str, str] = attrs.field(repr=False)

    @property
    def user(self) -> str:
        """Tells one account from another, by the fields that are not named like a secret.

        It is stored, so the hash is a slow one, in case a secret has some other name.
        """
        named = sorted(each for each in self.fields.items() if not _SECRET_FIELD.search(each[0]))
        return hashlib.scrypt(ascii(named).encode(), salt=b"user", n=1 << 14, r=8, p=1).hex()[:16]

    async def __call__(self) -> None:
        """Raises `LoginFailed` if there is no such form, or if it comes back."""
        page, unsent = await _visit(Request(self.url)), dict(self.fields)
        if not pages.login_form(page) and (form := pages.name_form(page, unsent)):
            name = {key: unsent.pop(key) for key in pages.names_in(form) & unsent.keys()}
            page = await _visit(page.submit(form, name))
        form = _form_for(page, unsent)
        asked = pages.typed_names(form)
        fields = {key: value for key, value in self.fields.items() if key in unsent.keys() | asked}
        submission = page.submit(form, fields)
        try:
            answer = await _visit(submission)
        except FetchFailed as failed:
            if (status := failed.failure.status) not in _REFUSALS:
                raise
            said = f"{page_of(page.url)} answered its form with HTTP {status}"
            raise LoginFailed(f"{said}; is the password right?") from None
        is_back = any(_is_same_page(answer.url, url) for url in (page.url, submission.url))
        if is_back and shows_form(answer, asked):
            raise LoginFailed(f"{page_of(page.url)} gave its form again; is the password right?")


async def _visit(request: Request) -> Response:
    """The page that a browser would come to rest on."""
    page = await current_requester().fetch(request)
    for _ in range(MAX_SELF_POSTS):
        if not (form := pages.self_posting_form(page)):
            return page
        page = await current_requester().fetch(page.submit(form))
    raise LoginFailed(f"{page_of(page.url)} keeps posting its form of hidden fields")


def _form_for(page: Response, fields: Mapping[str, str]) -> Selector:
    if form := pages.login_form(page, fields):
        return form
    where = page_of(page.url)
    if form := pages.login_form(page):
        offered = ", ".join(sorted(pages.names_in(form)))
        raise LoginFailed(f"a --login-field is not in the form on {where}, which has: {offered}")
    if page.css(f"form {pages.PASSWORD}"):
        raise LoginFailed(f"{where} has a form to sign up, and none to log in")
    raise LoginFailed(f"{where} has no form with a password field")


def _is_same_page(url: str, other: str) -> bool:
    return pages.is_same_page(url, page_of(other), UrlWords.of(other).commands)
