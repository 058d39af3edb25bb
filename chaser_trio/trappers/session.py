"""Staying logged in."""

from collections.abc import Callable, Mapping

import attrs

from chaser_trio.errors import LoginFailed
from chaser_trio.policy.sessions import page_of
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.trappers.waiting import current_requester

PASSWORD_FORM = "form:has(input[type=password i])"


@attrs.frozen
class Session:
    """Keeps a trapper logged in. Each instance gets cookies and browser storage of its own.

    Set it as the trapper's `session`. Each argument is a method of the trapper, or its name.
    """

    login: Callable[..., object] | str | None = None
    """Runs before the first request, and again after each expiry. It may return headers."""
    expired: Callable[..., object] | str | None = None
    """Tells from a response whether the login has expired.

    By default, a 401 or a redirect to the login page says so.
    """


@attrs.frozen
class FormLogin:
    """The login of `--login`: it submits the page's form that has a password field."""

    url: str
    fields: Mapping[str, str] = attrs.field(repr=False)

    async def __call__(self) -> None:
        """Raises `LoginFailed` if there is no such form, or if it comes back."""
        requester = current_requester()
        page = await requester.fetch(Request(self.url))
        answer = await requester.fetch(page.submit(self._form_on(page), self.fields))
        if page_of(answer.url) in (page_of(page.url), page_of(answer.request.url)) and (
            _names_in(answer, PASSWORD_FORM) >= self.fields.keys()
        ):
            raise LoginFailed(f"{page_of(page.url)} gave its form again; is the password right?")

    def _form_on(self, page: Response) -> str:
        """The query for the first form with all the fields: a page may also offer to sign up."""
        where = page_of(page.url)
        if not page.css(PASSWORD_FORM):
            raise LoginFailed(f"{where} has no form with a password field")
        query = PASSWORD_FORM + "".join(f":has([name={_quoted(name)}])" for name in self.fields)
        if not page.css(query):
            offered = ", ".join(sorted(_names_in(page, PASSWORD_FORM)))
            raise LoginFailed(
                f"a --login-field is not in the form on {where}, which has: {offered}"
            )
        return query


def _names_in(page: Response, form: str) -> set[str]:
    return set(page.css(f"{form} [name]::attr(name)").getall())


def _quoted(text: str) -> str:
    """The text as a CSS string."""
    return '"' + "".join(each if each.isalnum() else f"\\{ord(each):06x}" for each in text) + '"'
