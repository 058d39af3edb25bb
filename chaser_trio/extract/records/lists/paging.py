"""The next page of a list.

Each sign that a link leads there is a vote for its URL: `rel=next`, its words, its class, and
being the number after the current one. The next post and the next slide have the same signs, so
the URL must also look like this page's own with another page number or query.
"""

import re
from collections import Counter, defaultdict
from itertools import islice
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.records.page import ReadPage, is_in_a_heading

_NEXT = (
    r"next|older|earlier|weiter|vor(?:wärts)?|nächste\w*|ältere|suivante?s?|siguientes?|"
    r"próxim[ao]s?|seguinte|successiv[aio]|avanti|volgende|oudere?|nästa|næste|neste|seuraava|"
    r"następn\w+|dalej|další|ďalš\w+|következő|următo\w+|sonraki|ileri|επόμεν\w+|далее|дальше|"
    r"впер[её]д|след\w*|наступн\w+|далі|berikutnya|selanjutnya|tiếp|التالي\w*|بعدی|הבא|ถัดไป"
)
_NEXT_WORDS = re.compile(
    rf"\W*(?:\w+\W+){{0,3}}?(?:{_NEXT})(?:\W+\w+){{0,2}}\W*"
    r"|\W*(?:次|下一?[页頁]|后一?页|다음).{0,8}"
    r"|\W*(?:(?:load|show|view|see) more(?: \w+)?|more (?:results|posts|stories))\W*"
    r"|\W*(?:previous (?:posts|entries|articles)|entradas (?:antiguas|anteriores))\W*",
    re.IGNORECASE,
)
_OF_A_LIST = re.compile(
    r"\b(?:page|seite|p[aá]gina|posts|entries|results|страница)\b|ページ|[页頁]", re.IGNORECASE
)
_ARROW = re.compile(r"[>›»→⟩❯▶►＞〉⇒]|>>|->")
_NEXT_CLASS = re.compile(r"next|older|forward", re.IGNORECASE)
_BACKWARD = re.compile(r"\b(?:last|first|newer|prev(?:ious)?(?! (?:posts|entr|artic)))\b", re.I)
_PAGER = re.compile(r"pagin|pager|paging|page-?(?:nav|numbers|links)", re.IGNORECASE)
_OTHER_STEPS = re.compile(r"post-navigation|carousel|slider|calendar|comments?-(?:nav|pagin)", re.I)
_NEXT_THING = re.compile(
    r"(?:next|older) (?:post|article|story|product|chapter|image|photo|month|thread|topic)\b", re.I
)
_CURRENT = re.compile(r"(?<![a-z])(?:current|active|selected)", re.IGNORECASE)
_PAGE_NUMBER = re.compile(
    r"(?:(?<![a-z])(?:paged?|pagina|seite|pg|p)|page_?(?:no|num|number|index))"
    r"[-_=/]?(\d{1,6})(?!\d)",
    re.IGNORECASE,
)
_PAGING = re.compile(
    r"[-_/,]*(?:(?<![a-z])(?:page|pagina|seite|strona|pg|p|index|start|offset)[-_/:]?)\d+"
    r"|/(?:index|default)\.\w+$|\.(?:html?|php|aspx?)$",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"[?&](?:start|offset|skip|from|after|before|cursor)\w*=", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?<!\d)\d{1,4}(?=\D*$)")
_ENOUGH = 3


def next_page(page: ReadPage) -> str | None:
    """The URL with the most votes, if it has enough."""
    here = urls.without_fragment(page.url)
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    steps = set()  # to the next post, slide or month
    for link in page.root.css("a[href],link[rel~=next i][href]"):
        if not (signs := _signs(link, page)):
            continue
        url = urls.without_fragment(page.resolver.web_url(link.attrs.sget("href")) or here)
        if url == here or _site(url) != _site(here) or _goes_back(here, url):
            continue
        around = " ".join(map(_names, (link, *islice(ancestors_of(link), 4))))
        if _OTHER_STEPS.search(around) or _NEXT_THING.search(link.text()[:100]):
            steps.add(url)
        signs["pager"] = bool(_PAGER.search(around))
        votes[url] |= signs
    totals = {
        url: _total(signs, here, url)
        for url, signs in votes.items()
        if url not in steps or (signs["list"] or (signs["number"] and signs["pager"]))
    }
    best = max(totals, key=totals.__getitem__, default=None)
    return best if best and totals[best] >= _ENOUGH else None


def _total(signs: Counter[str], here: str, url: str) -> int:
    is_numbered = bool(_PAGE_NUMBER.search(url) or _OFFSET.search(url))
    if _continues(here, url):
        return signs.total() + 1 + is_numbered
    # Each thread in a forum's list has its own page numbers, but no "next".
    says_next = signs.keys() - {"number", "pager"}
    is_of_pages = signs["number"] or signs["list"] or (signs["pager"] and is_numbered)
    return signs.total() if says_next and is_of_pages else 0


def _signs(link: LexborNode, page: ReadPage) -> Counter[str] | None:
    attrs, text = link.attributes, squeeze(link.text()[:400])
    signs: dict[str, int] = {}
    if "next" in (attrs.get("rel") or "").lower().split():
        signs["rel"] = 3
    if len(text) > 40:
        return Counter(signs)
    if text.isdecimal():
        return Counter(signs | ({"number": 2} if _follows_current(link, int(text), page) else {}))
    labels = [text, attrs.get("aria-label") or "", attrs.get("title") or ""]
    if not text and (image := link.css_first("img[alt]")):
        labels.append(image.attrs.sget("alt"))
    if words := next((each for each in labels if each and _NEXT_WORDS.fullmatch(each[:60])), ""):
        if is_in_a_heading(link) and not (signs or _OF_A_LIST.search(words) or _is_one_word(words)):
            return None  # a post that is called "Next steps"
        signs["words"] = 1 if "more" in words.lower() else 2
        if _OF_A_LIST.search(words) and signs["words"] == 2:
            signs["list"] = 1
    elif _ARROW.fullmatch(text):
        signs["arrow"] = 1 if text in ("»", ">>") else 2  # doubled, it often means the last
    if link.parent and _NEXT_CLASS.search(f"{_names(link)} {_names(link.parent)}"):
        signs["class"] = 1
    is_backward = signs and not words and _BACKWARD.search(" ".join([*labels, _names(link)]))
    return Counter(signs) if signs and not is_backward else None


def _is_one_word(text: str) -> bool:
    return len(re.findall(r"[^\W\d]+", text)) == 1


def _follows_current(link: LexborNode, number: int, page: ReadPage) -> bool:
    """Whether the number before this one is the page's own: marked so, or no link."""
    if _CURRENT.search(_names(link)):
        return False
    for node in (link, *islice(ancestors_of(link), 2)):
        before = node.prev
        for _ in range(4):
            if before is None:
                break
            if found := re.findall(r"\d+", (before.text() or "")[:60]):
                return found[-1] == str(number - 1) and _is_current(before, page)
            before = before.prev
    return number == 2 and _number_of(page.url) in (None, 1)


def _is_current(node: LexborNode, page: ReadPage) -> bool:
    link = node.css_first("a[href]") if node.is_element_node else None
    if link is None or "aria-current" in link.attrs:
        return True
    target = page.resolver.web_url(link.attrs.sget("href")) or page.url
    is_here = urls.without_fragment(target) == urls.without_fragment(page.url)
    return is_here or bool(_CURRENT.search(f"{_names(node)} {_names(link)}"))


def _continues(here: str, url: str) -> bool:
    """Whether two URLs differ only as the pages of one list do."""
    first, second = (
        _PAGING.sub("", unquote(urlsplit(each).path)).rstrip("/").lower() for each in (here, url)
    )
    if first == second or (not first and _PAGE_NUMBER.search(url)):
        return True
    return _LAST_NUMBER.sub("", second).rstrip("/-_") in (
        first,
        _LAST_NUMBER.sub("", first).rstrip("/-_"),
    )


def _goes_back(here: str, url: str) -> bool:
    """Blogs call their newer posts "next"."""
    current = _number_of(here)
    if current is None:
        return False
    number = _number_of(url)
    return number < current if number is not None else len(url) < len(here)


def _number_of(url: str) -> int | None:
    found = _PAGE_NUMBER.findall(url.partition("://")[2].partition("/")[2])
    return int(found[-1]) if found else None


def _site(url: str) -> str:
    return urls.without_www(urls.host_of(url))


def _names(node: LexborNode) -> str:
    return f"{node.attrs.sget('class')} {node.id or ''}"[:300] if node.is_element_node else ""
