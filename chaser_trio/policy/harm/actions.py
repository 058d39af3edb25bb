"""Links that change something when they are followed, told by their URLs and by their markup.

A GET should be safe (RFC 9110, 9.2.1), and on many sites it is not. A link shows that in one of
three ways: it carries a one-time token, it names an action, or its markup asks for confirmation.

A verb alone proves little, since pages are written about deleting too. So it counts only where it
is a command: `?action=delete`, `/posts/5/delete` and `/delete_post.php`, but neither `?q=delete`
nor `/blog/how-to-delete-a-branch`. In doubt a link is left, since a page that is missed is counted
and a post that is deleted is gone.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from chaser_trio import reasons, urls
from chaser_trio.extract.links.link import Link
from chaser_trio.policy.url_words import UrlWords, is_id, phrase


def _any_of(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ?") for word in words.split()) + ")"


# These are commands wherever they stand alone.
_VERB = _any_of("""
    delete del destroy erase remove purge trash untrash unspam approve unapprove disapprove
    activate deactivate reactivate uninstall unsubscribe unfollow unwatch unlike unpublish unban
    unlink unblock revoke revert rollback toggle vote up_vote down_vote
    add_to_(?:cart|basket|bag|wish_list|compare|favou?rites) mark_(?:all_)?(?:as_)?(?:un)?read
    mark_patrolled (?:make|set)_(?:as_)?(?:default|primary)
    (?:empty|clear)_(?:cart|basket|trash|cache|all|log)
    l[öo]e?schen entfernen supprimer eliminar borrar excluir elimina verwijderen usu[nń] удалить
""")
# These also name ordinary pages (`/watch`, `/install`), so they need a record or a command field.
_WEAK_VERB = _any_of("""
    accept add archive ban block cancel clear clone close confirm copy decline disable dismiss
    duplicate enable favou?rite flag flush follow hide install like lock mark move pin publish
    reject reopen reset restore save spam star subscribe sync unlock update upgrade watch
""")
_THING = _any_of("""
    accounts? address all attachments? comments? entry files? from_(?:cart|basket) images? items?
    members? messages? orders? pages? photos? plugins? posts? products? records? replys? rows?
    selected subscriptions? tasks? themes? this threads? topics? users?
""")
_IS_VERB = re.compile(rf"{_VERB}(?: ?{_THING})?|{_THING} ?{_VERB}").fullmatch
_IS_ANY_VERB = re.compile(rf"(?:{_VERB}|{_WEAK_VERB})(?: ?{_THING})?").fullmatch
# After a record, a command may go on: `/lines/5/move-to/7`, `/addresses/5/default_for_billing`.
_IS_LONGER_COMMAND = re.compile(
    r"(add|assign|copy|move) to|remove from|default for \w+|(make|set)( as)? default \w+"
).fullmatch
# Before a number, these are as often what it numbers: `/watch/5`, `/archive/2026`.
_IS_ALSO_A_NOUN = re.compile(
    _any_of("archive block copy flag install lock mark pin spam star update upgrade watch")
).match
_ORDERS = re.compile(
    r"(add|move|save) to .*\b(cart|basket|bag|wish ?list|favou?rites)|remove from .+"
    r"|(set|use) as .*\b(default|primary)\b.*|make (default|primary)\b.*|mark as \w+"
).fullmatch
_HAS_VERB = re.compile(rf"\b{_VERB}{_THING}?\b").search
_HAS_ANY_VERB = re.compile(rf"\b(?:{_VERB}|{_WEAK_VERB}){_THING}?\b").search
_CHANGES_CART = re.compile(r"(cart|basket|wishlist) (add|change|clear|empty|update)").fullmatch

_LEAVE = _any_of("""
    (?:log|sign)_(?:me_)?(?:out|off) end_session abmelden abmeldung ausloggen uitloggen afmelden
    (?:se_)?d[ée]connecter d[ée]connexion cerrar_sesi[óo]n desconectar disconnetti wyloguj
    logga_ut logg_ut log_ud kirjaudu_ulos odhl[áa]sit выйти выход ログアウト 退出登录 登出 로그아웃
""")
_HAS_LOGOUT = re.compile(rf"{_LEAVE}\b").search
_IS_LOGOUT = re.compile(_LEAVE).fullmatch
_SAYS_LOGOUT = re.compile(rf"{_LEAVE}(?: \w+){{0,2}}|sair|salir|esci").fullmatch

_TOKEN_FIELD = re.compile(
    r"[cx]srf|nonce|sesskey|sectok|form_?(key|hash|token)|^_token$|^[0-9a-f]{32}$"
    r"|(authenticity|security|request|verification|atl)_?token"
).search
_TOKEN_VALUE = re.compile(r"\d{10},[0-9a-f]{32}").fullmatch  # XenForo's, under any name
_SIGNATURE_FIELD = re.compile(r"signature|^sig$|^expires$").search
_NAMES_A_PAGE = ("p", "page", "view", "title", "q")  # they may hold a slug instead

# What comes after the first kind of segment is a name, and all below the second is a text.
_LISTS = _any_of("articles? blog categor(?:y|ies) news products? search tag(?:s|ged)? topics? wiki")
_MANUALS = _any_of("""
    developers? docs? documentation faqs? guides? help kb learn manual reference support
""")
_IS_LIST, _IS_MANUAL = re.compile(_LISTS).fullmatch, re.compile(_MANUALS).fullmatch
_IS_CODE = re.compile(r"[a-z][A-Z]|\.(aspx?|cfm|cgi|do|action|jsp|php|pl)$").search

# As soon as an editor opens, many sites lock the record against its other authors, or tell them
# that it is being edited: DokuWiki and Wagtail do. WordPress may also make a draft, and two of its
# links with no token change the user's preferences.
_OPENS_EDITOR = re.compile(r"/\d+/edit/?(\?|$)|/edit/\d+/?(\?|$)|[?&]do=edit\b").search
_WORDPRESS_ACTS = re.compile(
    r"/wp-admin/(post-new|site-editor|customize|press-this)\.php|/wp-admin/post\.php\?.*action=edit"
    r"|/wp-admin/(index\.php)?\?welcome=|/wp-admin/upload\.php\?mode="
).search

# Gitea and Forgejo save how a diff is shown as the user's preference.
_GITEA_ACTS = re.compile(r"[?&](style=(split|unified)\b|whitespace=(show|ignore)-)").search

_CONFIRMS = re.compile(r"confirm\w*\s*\(|\.warn\(", re.IGNORECASE).search
_METHOD_ATTRIBUTES = ("data-method", "data-turbo-method", "data-ajax-method")
_SENDING_ATTRIBUTES = ("hx-post", "hx-put", "hx-patch", "hx-delete")


@lru_cache(maxsize=4096)  # a site's menus are on every page
def harm_of(url: str) -> str | None:
    """`LOGOUT` or `ACTION`, if the URL says that requesting it would do that."""
    words = UrlWords.of(url)
    if _logs_out(words):
        return reasons.LOGOUT
    is_action = _has_token(words) or _query_acts(words) or _path_acts(words)
    is_known = _OPENS_EDITOR(url) or _WORDPRESS_ACTS(url) or _GITEA_ACTS(url)
    return reasons.ACTION if is_action or is_known else None


def marked_links(links: Iterable[Link]) -> dict[str, str]:
    """The URLs that a page's markup shows to be harmful, each with its harm.

    A link in words that has no such mark clears its URL: Rails deletes a post at the URL that
    shows it, and a script's "Log out" often points at the home page.
    """
    marked, cleared = {}, set()
    for link in links:
        url = urls.with_route_only(link.url)
        if harm := _harm_in_markup(link):
            marked[url] = harm
        elif link.text:
            cleared.add(url)
    return {url: harm for url, harm in marked.items() if url not in cleared}


def says_logout(text: str) -> bool:
    """Whether the words of a link or a button offer to log out."""
    return bool(_SAYS_LOGOUT(phrase(text)))


def _harm_in_markup(link: Link) -> str | None:
    attributes = link.attrs
    label = link.text or attributes.get("aria-label") or attributes.get("title") or ""
    if says_logout(label):
        return reasons.LOGOUT
    is_action = (
        any("confirm" in name or name in _SENDING_ATTRIBUTES for name in attributes)
        or _CONFIRMS(attributes.get("onclick", ""))
        or any(attributes.get(name, "get").lower() != "get" for name in _METHOD_ATTRIBUTES)
        or (_gives_an_order(phrase(label)) and _names_a_record(UrlWords.of(link.url)))
    )
    return reasons.ACTION if is_action else None


def _gives_an_order(label: str) -> bool:
    return bool(_IS_VERB(label) or _ORDERS(label[:100]))


def _names_a_record(words: UrlWords) -> bool:
    """A number that begins a path is more often a version or a year."""
    return any(map(is_id, [*words.segments[1:], *words.fields.values()]))


def _logs_out(words: UrlWords) -> bool:
    names = [*_commands_in_path(words), *words.commands.values(), *words.fields]
    short = (each for each in map(phrase, names) if each.count(" ") < 4 and " to " not in each)
    return any(map(_HAS_LOGOUT, short)) or _ends_in_logout(words.segments)


def _ends_in_logout(segments: list[str]) -> bool:
    """A manual or a help desk has a way out too, so there the bare word counts."""
    folder, last = ["", "", *segments][-2:]
    is_text = _IS_LIST(folder.lower()) or last.endswith((".html", ".htm"))
    return not is_text and bool(_IS_LOGOUT(phrase(last)))


def _has_token(words: UrlWords) -> bool:
    """A download that is signed, or that says what it is, has its token only to keep others out."""
    fields = words.fields
    if any(map(_SIGNATURE_FIELD, fields)) or "download" in (*fields, *words.commands.values()):
        return False
    is_drupals = "token" in fields and "destination" in fields
    return is_drupals or any(map(_TOKEN_FIELD, fields)) or any(map(_TOKEN_VALUE, fields.values()))


def _query_acts(words: UrlWords) -> bool:
    for name, value in words.commands.items():
        said = [phrase(part) for part in re.split("[/:]", value)]
        if any(map(_IS_VERB, said) if name in _NAMES_A_PAGE else map(_HAS_ANY_VERB, said)):
            return True
    named = ((phrase(name).removesuffix(" id"), value) for name, value in words.fields.items())
    is_signed = "hash" in words.fields  # phpBB's token
    return any(
        _IS_VERB(name) or (_IS_ANY_VERB(name) and (is_signed or is_id(value)))
        for name, value in named
    )


def _path_acts(words: UrlWords) -> bool:
    commands = _commands_in_path(words)
    is_archive = bool(commands) and commands[-1].endswith((".zip", ".gz"))
    has_record = _names_a_record(words)
    for first, second in pairwise(commands):
        if _CHANGES_CART(phrase(f"{first} {second}")):
            return True
        if has_record and _acts_on_record(first, second) and not is_archive:
            return True
    for segment in commands:
        said = phrase(segment)
        if _IS_VERB(said) and (has_record or not segment.endswith((".html", ".htm"))):
            return True
        is_code = _IS_CODE(segment) or ("_" in segment and has_record)
        if is_code and said.count(" ") < 3 and _HAS_VERB(said):
            return True
    return False


def _acts_on_record(first: str, second: str) -> bool:
    """Whether two segments are a record and a command, in either order."""
    if is_id(first):
        return bool(_IS_ANY_VERB(said := phrase(second)) or _IS_LONGER_COMMAND(said))
    return is_id(second) and bool(_IS_ANY_VERB(said := phrase(first))) and not _IS_ALSO_A_NOUN(said)


def _commands_in_path(words: UrlWords) -> list[str]:
    """The segments that may be commands, and not the names of tags, articles or chapters."""
    segments, names = words.segments, [each.lower() for each in words.segments]
    if not _names_a_record(words):
        if _IS_MANUAL(words.host.partition(".")[0]):
            return []
        for position, name in enumerate(names):
            is_last_but_one = position == len(names) - 2
            if _IS_MANUAL(name) or (is_last_but_one and _IS_LIST(name) and ":" not in names[-1]):
                return segments[:position]
    return segments
