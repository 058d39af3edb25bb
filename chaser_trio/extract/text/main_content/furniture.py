"""What is no part of the content whatever it says, and so goes before the model sees the page.

That matters for comments: nineteen of them outweigh a short post, and would be taken for the text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, lies_in
from chaser_trio.extract.text.main_content.hints import Hints, body_classes

_MAIN = "main,[role=main]"
_CHROME = (
    ":is(nav,footer,select,[role=navigation],[role=contentinfo])"
    f":not(:is({_MAIN},article,blockquote,figure) *)"
)
# Each class in a selector is one more look at every element. So the lists below start with what
# their members share, which rules out nearly all elements in one look.

# What is shown only on paper or to the keyboard, and a wiki's notes about a page.
_ASIDES = (
    "[class*=print i]:is(.printfooter,.print-only,.printonly,.visible-print-block),"
    "[id]:is(#jump-to-nav,#siteSub,#vector-toc-collapsed-button,#dw__toc),"
    "#dokuwiki__content div:is(.pageId,.docInfo),"
    "a[href^='#']:is([class*=skip-],[class*=jump-link])"
)
_SKIP_LINK = re.compile(r"\s*(?:Skip|Jump) to (?:main )?(?:content|navigation|search)\s*", re.I)
_DIALOGS = "dialog,[role=dialog],[role=alertdialog],[aria-modal=true]"
_CONSENT = (
    ":is(div,section,aside):is([id*=cookie i],[class*=cookie i],[id*=consent i],[id*=gdpr i])"
)
_POST = (
    ":is([class*=-content i]:is(.entry-content,.wp-block-post-content,.post-content,.e-content,"
    ".gh-content,.article-content),.post-body,.article-body,[itemprop~=articleBody])"
)
NAMED_AS_COMMENTS = (
    ":is(#comments,#disqus_thread,[class*=comment i]:is(.comments,"
    ".comments-area,.comment-list,.commentlist,.comments-list,.comments-section,.comment-section,"
    ".comments-wrapper,.post-comments,.wp-block-comments,.wp-block-post-comments,"
    ".wp-block-comments-query-loop,.comment-respond))"
)
_COMMENTS = f":is(div,section,aside,ol,ul){NAMED_AS_COMMENTS}"
_POST_DETAILS = ".wp-block-post-date,.wp-block-post-author,.wp-block-post-terms"


def furniture_of(root: LexborNode, hints: Hints, post: LexborNode | None) -> set[int]:
    """The `mem_id`s of the navigation, the footer, dialogs, skip links and a post's comments."""
    landmarks = root.css(f"h1,article,{_MAIN}")
    holders = _around(landmarks)  # a menu that lacks its end tag has the content within it
    found = _ids(chain(root.css(f"{_CHROME},{_ASIDES}"), _skip_links(root))) - holders
    mains = [each for each in landmarks if "main" in (each.tag, each.attrs.sget("role"))]
    dialogs = root.css(f"{_DIALOGS},{_CONSENT}" if mains else _DIALOGS)
    # In the main part, or on a page with none, a dialog may be a drawer with a product's details.
    drawers = _within(mains, dialogs) if mains else _ids(dialogs)
    overlays = [each for each in dialogs if each.mem_id not in drawers or _asks_for_consent(each)]
    if overlays:  # one may have a heading of its own, but it may also be the page
        has_page_below = _within(overlays, landmarks) != _ids(landmarks)
        found |= _ids(overlays) - (_around(mains) if has_page_below else holders)
    return found | _comments(root, hints, post) | (_ids(_post_details(root)) - holders)


def post_of(root: LexborNode) -> LexborNode | None:
    """The text of the page's one post, if the markup says which it is. A thread has several."""
    posts = root.css(_POST)
    if len(posts) > 1 and _within([posts[0], *root.css(_COMMENTS)], posts) != _ids(posts):
        return None
    return posts[0] if posts else None


def _post_details(root: LexborNode) -> list[LexborNode]:
    """A block theme puts "Posted … by …" after the text, where a classic one has a `footer`."""
    if "single" not in body_classes(root):
        return []
    parts = root.css(".wp-block-post-content ~ .wp-block-template-part")
    return [part for part in parts if part.css_first(_POST_DETAILS)]


def _comments(root: LexborNode, hints: Hints, post: LexborNode | None) -> set[int]:
    """Those beside a post. Within it, "Comments" is a section like any other."""
    if hints.is_thread or hints.is_manual or not (areas := root.css(_COMMENTS)):
        return set()
    if post is None:
        headed = _around(root.css("h1"))
        articles = [each for each in root.css("article") if each.mem_id in headed]
        post = articles[0] if len(articles) == 1 else None
    if post is None:
        return _ids(areas) - _around(root.css("h1")) if hints.is_blog else set()
    sections = _within([post], areas) - _ids(post.css(".comments-area"))
    return _ids(areas) - _around([post]) - sections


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


def _within(holders: Iterable[LexborNode], nodes: Iterable[LexborNode]) -> set[int]:
    """Those of the nodes that are one of the holders, or lie in one."""
    known = dict.fromkeys(_ids(holders), True)
    return {node.mem_id for node in nodes if lies_in(node, known)}
