"""Which links of a page a crawl must leave, since with its credentials they would do harm.

`actions.py` is imported only for a crawl that has some, since its patterns are slow to compile.
"""

from collections.abc import Callable

from msgspec import Struct

from chaser_trio import reasons
from chaser_trio.errors import Skip
from chaser_trio.headers import is_credential
from chaser_trio.response import Response

_LOGOUT_HINTS = (b"logout", b"log out", b"log-out", b"signout", b"sign out", b"sign_out", b"abmeld")


class LinkGuard(Struct, frozen=True):
    """Judges the links of a page that was fetched with credentials."""

    harm_of: Callable[[str], str | None]  # what a URL shows
    marked: dict[str, str]  # what the page's markup shows

    def refusal(self, url: str) -> str | None:
        """`action` or `logout`, if the link is to be left."""
        return self.harm_of(url) or self.marked.get(url)


def guard_for(
    page: Response | None, *, has_credentials: bool, may_be_logged_in: bool
) -> LinkGuard | None:
    """None if nothing shows that the crawl has credentials. Raises `Skip` as `page.links` does.

    Beside those that it was given, a hook may have added some, or the user's code may have posted
    a login form. Cookies alone prove nothing, as most sites give them to strangers too.
    """
    if page and not has_credentials:
        is_signed = any(map(is_credential, page.request.headers))
        has_credentials = is_signed or (may_be_logged_in and _is_for_a_member(page))
    if not has_credentials:
        return None
    from chaser_trio.policy.harm import actions

    return LinkGuard(actions.harm_of, actions.marked_links(page.links) if page else {})


def offers_logout(page: Response) -> bool:
    """Whether the page has a link or a button to log out, and so was made for a member."""
    from chaser_trio.policy.harm import actions

    try:
        forms = page.css("form[action]::attr(action)").getall() if page.is_html else []
        buttons = [each.text("") for each in page.css("button")] if page.is_html else []
    except Skip:
        return False
    targets = [*page.link_urls(), *filter(None, map(page._parsed.resolver.web_url, forms))]
    labels = [*buttons, *(link.text for link in page.links)]
    return reasons.LOGOUT in map(actions.harm_of, targets) or any(map(actions.says_logout, labels))


def _is_for_a_member(page: Response) -> bool:
    """As `offers_logout`, for the common words only, but quick where there are none."""
    body = page.body.lower()
    return any(hint in body for hint in _LOGOUT_HINTS) and offers_logout(page)
