"""How to know a login page: by its address, and by its form."""

import re
from collections.abc import Collection, Mapping

from chaser_trio import urls
from chaser_trio.extract.query.selector import Selector
from chaser_trio.extract.text.nodes import plain_text
from chaser_trio.policy.url_words import UrlWords, phrase
from chaser_trio.response import Response

PASSWORD = "input[type=password i]"
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i], [type=password i])"
_USERNAME = "[autocomplete~=username]"
_BUTTON = "button:not([type=button i]), input[type=submit i]"
_ASIDE = (
    "aside, footer, nav, dialog, [role=dialog], [hidden], [aria-hidden=true], .modal, "
    "[style*='display:none' i], [style*='display: none' i]"
)
_MOST_TEXT = 1000  # characters of a login page's main content

_LOG_IN = re.compile(
    r"(log|sign) ?(in|on)\b|\b(anmelden|anmeldung|einloggen|inloggen|connexion|iniciar sesi)"
)
_SIGN_UP = re.compile(r"sign ?up|regist|create (an |your )?account|\bjoin\b|inscri|subscribe")
_GO_ON = re.compile(r"\b(next|continue|weiter|suivant)\b")
_DRESS = re.compile(r"[a-z]{2}([-_][a-z]{2})?|index\.\w+")  # a language, or a front controller


def is_same_page(url: str, page: str, commands: Mapping[str, str]) -> bool:
    """Whether the URL is of `page` with these command fields, whatever else its query holds.

    The scheme, `www.`, letter case, a closing slash and a session id make no difference.
    """
    if _place(url) != _place(page):
        return False
    return looks_like_login(page) or UrlWords.of(url).commands == commands


def looks_like_login(url: str) -> bool:
    """Whether its last segment or a command field says so, as in `/en/sign-in`."""
    words = UrlWords.of(url)
    flags = [name for name, value in words.fields.items() if not value]
    names = map(phrase, [*words.segments[-1:], *words.commands.values(), *flags])
    return any(map(_says_log_in, names))


def is_headed_login(page: Response) -> bool:
    """Whether a main heading says so, as "Please sign in" does, and there is little else to read.

    Any page may have such a heading in a dialog, or in a box beside its text.
    """
    headings = page.css(f"h1:not(:is({_ASIDE}) *)") if page.is_html else []
    is_headed = any(_says_log_in(phrase(each.text(""))) for each in headings)
    return is_headed and len(plain_text(page._parsed.main_tree.children)) <= _MOST_TEXT


def login_form(page: Response, names: Collection[str] = ()) -> Selector | None:
    """Of the forms with a password field and all these fields, the one most like a login.

    A page may also offer to sign up, or to change the password, with fields of the same names.
    """
    forms = page.css(f"form:has({PASSWORD})") if page.is_html else []
    fitting = [form for form in forms if names_in(form).issuperset(names) and not _signs_up(form)]
    return max(fitting, key=_likeness, default=None)


def name_form(page: Response, names: Collection[str]) -> Selector | None:
    """The form that asks who one is, where the password comes on the next page.

    It must say that it is a step of a login, since a newsletter's form asks for an address too.
    """
    for form in page.css("form"):
        said = _words_of(form)
        is_step = _LOG_IN.search(said) or _GO_ON.search(said) or form.css(_USERNAME)
        if is_step and not _signs_up(form) and not typed_names(form).isdisjoint(names):
            return form
    return None


def self_posting_form(page: Response) -> Selector | None:
    """The form of hidden fields that a page's script sends at once, as in single sign-on."""
    forms = page.css("form") if page.is_html and b"submit" in page.body else []
    if len(forms) != 1 or forms[0].css(f"{_TYPED}, textarea, select"):
        return None
    scripts = page.css("script::text").getall() + page.css("body::attr(onload)").getall()
    is_sent = forms[0].css("noscript") or any(re.search(r"\bsubmit\b", each) for each in scripts)
    is_bare = len(page.link_urls()) <= 1  # a member's page may have a script that posts a logout
    return forms[0] if is_sent and is_bare and forms[0].css("input[type=hidden i]") else None


def names_in(form: Selector) -> set[str]:
    """The names of all its fields."""
    return set(form.css("[name]::attr(name)").getall())


def typed_names(form: Selector) -> set[str]:
    """The names of the fields that a person types in."""
    return set(form.css(f"{_TYPED}::attr(name)").getall())


def _says_log_in(words: str) -> bool:
    return bool(_LOG_IN.search(words)) and words.count(" ") < 3


def _place(url: str) -> tuple[str, ...]:
    segments = [each.lower() for each in UrlWords.of(urls.without_session(url)).segments]
    while len(segments) > 1 and _DRESS.fullmatch(segments[0]):
        del segments[0]
    return urls.without_www(urls.parse(url).host), *segments


def _words_of(form: Selector) -> str:
    """What a form says of itself: its action and names, and the words on its first button."""
    own = [
        form.attrib.get(name, "").partition("?")[0] for name in ("action", "id", "name", "class")
    ]
    buttons = [each.text("") or each.attrib.get("value", "") for each in form.css(_BUTTON)[:1]]
    return " ".join(map(phrase, [*own, *buttons]))


def _signs_up(form: Selector) -> bool:
    said = _words_of(form)
    return bool(_SIGN_UP.search(said)) and not _LOG_IN.search(said)


def _likeness(form: Selector) -> tuple[int, ...]:
    said = _words_of(form)
    return (
        len(form.css(PASSWORD)) == 1,
        not _SIGN_UP.search(said),
        len(form.css("[autocomplete~=current-password]")),
        bool(_LOG_IN.search(said)),
        -len(form.css("[autocomplete~=new-password]")),
        -len(typed_names(form)),
    )
