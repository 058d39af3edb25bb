"""What is no part of the content whatever it says, and so goes before the model sees the page.

That matters for comments: nineteen of them outweigh a short post, and would be taken for the text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.text.main_content.hints import Hints

_MAIN = "main,[role=main]"
_CHROME = (
    ":is(nav,footer,select,[role=navigation],[role=contentinfo])"
    f":not(:is({_MAIN},article,blockquote,figure) *)"
)
# What is shown only on paper or to the keyboard, and a wiki's notes about a page.
_ASIDES = (
    ":is(.printfooter,.print-only,.printonly,.visible-print-block,#jump-to-nav,#siteSub,"
    "#vector-toc-collapsed-button,#dw__toc,#dokuwiki__content .pageId,#dokuwiki__content .docInfo,"
    "a[href^='#']:is([class*=skip-],[class*=jump-link]))"
)
_SKIP_LINK = re.compile(r"\s*(?:Skip|Jump) to (?:main )?(?:content|navigation|search)\s*", re.I)
_DIALOGS = ":is(dialog,[role=dialog],[role=alertdialog],[aria-modal=true])"
_CONSENT = (
    ":is(div,section,aside):is([id*=cookie i],[class*=cookie i],[id*=consent i],[id*=gdpr i])"
)
_POST = (
    ":is(.entry-content,.wp-block-post-content,.post-content,.post-body,.e-content,.gh-content,"
    ".article-content,.article-body,[itemprop~=articleBody])"
)
_COMMENTS = (
    ":is(div,section,aside,ol,ul):is(#comments,.comments,.comments-area,.comment-list,.commentlist,"
    ".comments-list,.comments-section,.comment-section,.comments-wrapper,.post-comments,"
    ".wp-block-comments,.wp-block-post-comments,.wp-block-comments-query-loop,.comment-respond,"
    "#disqus_thread)"
)
_POST_DETAILS = ".wp-block-post-date,.wp-block-post-author,.wp-block-post-terms"


def furniture_of(root: LexborNode, hints: Hints) -> set[int]:
    """The `mem_id`s of the navigation, the footer, dialogs, skip links and a post's comments."""
    landmarks = root.css(f":is(h1,article,{_MAIN})")
    holders = _around(landmarks)  # a menu that lacks its end tag has the content within it
    found = _ids(chain(root.css(_CHROME), root.css(_ASIDES), _skip_links(root))) - holders
    mains = root.css(f":is({_MAIN})")
    inside = _within(mains)
    # In the main part, or on a page with none, a dialog may be a drawer with a product's details.
    overlays = [
        each
        for each in root.css(f":is({_DIALOGS},{_CONSENT})" if mains else _DIALOGS)
        if (mains and each.mem_id not in inside) or _asks_for_consent(each)
    ]
    if overlays:  # one may have a heading of its own, but it may also be the page
        covered = _within(overlays)
        has_page_below = any(each.mem_id not in covered for each in landmarks)
        found |= _ids(overlays) - (_around(mains) if has_page_below else holders)
    return found | _comments(root, hints) | (_ids(_post_details(root)) - holders)


def post_of(root: LexborNode) -> LexborNode | None:
    """The text of the page's one post, if the markup says which it is. A thread has several."""
    posts = root.css(_POST)
    if not posts:
        return None
    elsewhere = _within(root.css(_COMMENTS)) | _within(posts[:1])
    return None if any(each.mem_id not in elsewhere for each in posts[1:]) else posts[0]


def _post_details(root: LexborNode) -> list[LexborNode]:
    """A block theme puts "Posted … by …" after the text, where a classic one has a `footer`."""
    parts = root.css("body.single .wp-block-post-content ~ .wp-block-template-part")
    return [part for part in parts if part.css_first(_POST_DETAILS)]


def _comments(root: LexborNode, hints: Hints) -> set[int]:
    """Those beside a post. Within it, "Comments" is a section like any other."""
    if hints.is_thread or hints.is_manual or not (areas := root.css(_COMMENTS)):
        return set()
    post = post_of(root)
    if post is None:
        headed = _around(root.css("h1"))
        articles = [each for each in root.css("article") if each.mem_id in headed]
        post = articles[0] if len(articles) == 1 else None
    if post is None:
        return _ids(areas) - _around(root.css("h1")) if hints.is_blog else set()
    return _ids(areas) - _around([post]) - (_within([post]) - _ids(root.css(".comments-area")))


def _asks_for_consent(element: LexborNode) -> bool:
    texts = (each.text_content or "" for each in islice(element.traverse(include_text=True), 100))
    is_dialog = element.tag == "dialog" or "dialog" in element.attrs.sget("role")
    return is_dialog and "cookies" in "".join(texts).lower()


def _skip_links(root: LexborNode) -> Iterator[LexborNode]:
    return (link for link in root.css("a[href^='#']")[:10] if _SKIP_LINK.fullmatch(link.text()))


def _ids(nodes: Iterable[LexborNode]) -> set[int]:
    return {node.mem_id for node in nodes}


def _around(nodes: Iterable[LexborNode]) -> set[int]:
    """The nodes and their ancestors."""
    found: set[int] = set()
    for node in nodes:
        path = (each.mem_id for each in chain([node], ancestors_of(node)))
        found.update(list(takewhile(lambda identity: identity not in found, path)))
    return found


def _within(nodes: Iterable[LexborNode]) -> set[int]:
    """The nodes and their descendants."""
    found: set[int] = set()
    for node in nodes:
        if node.mem_id not in found:
            found |= _ids(node.traverse())
    return found
