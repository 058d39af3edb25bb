"""The machinery of wikis, blogs and forges: edit forms, histories, a post again for each comment.

A wiki has a dozen such pages for each article, and none says anything that the article does not.
A forge such as Gitea has all its files again for each commit, and its list of issues for each
combination of filters and orders. The open and the closed ones, page by page, are all of them.
"""

import re

# Each of DokuWiki's pages links to a copy of the whole site map. The seed's copy is enough.
SITE_MAP = "do=index"

_TOOL = re.compile(
    r"""[?&](?P<wordpress>replytocom|like_comment)=
    | [?&]share=(?P<jetpack>email|facebook|linkedin|pinterest|reddit|tumblr|twitter|x)\b
    | (?:/|[?&]title=)(?:Special|Spezial|Sp%C3%A9cial|Especial|Speciale|Speciaal|Specjalna)
      (?::|%3A)(?P<special>[A-Z][^/?&]*)
    | [?&]title=.*&(?:ve)?action=
      (?P<mediawiki>edit|history|info|delete|(?:un)?protect|purge|(?:un)?watch|credits|mcrundo
        |markpatrolled)\b
    | [?&]title=.*&(?P<version>oldid|diff|printable|mobileaction|redirect)=
    | /index\.php\?(?P<revision>oldid|diff|curid)=
    | [?&]do=(?P<dokuwiki>revisions|backlink|media|recent|diff|export_\w+)\b
    | /doku\.php\?.*\bdo=(?P<form>edit|admin|profile|login|register|resendpwd)\b
    | /doku\.php[?/].*\b(?P<index>do=index)\b
    | /wiki(?:/[^?]*)?\?action=(?P<gitea>_(?:revision|edit|new))\b
    | /(?:src|blame|raw|commits)/(?P<snapshot>commit)/[0-9a-f]{40}
    | /(?P<blame>blame)/(?:branch|tag)/
    | /(?:commit/[0-9a-f]{40}|files|compare/[^?]+)\?(?P<diff_view>style)=(?:split|unified)&
    | /(?:issues|pulls|milestones|milestone/\d+|subscriptions)\?(?=.*\bstate=)(?!.*\bpage=)
      .*?\b(?P<filter>sort|labels|milestone|project|assignee|poster)=(?!0?(?:&|$))
    """,
    re.VERBOSE,
)
# These lead to articles, among them some that nothing else links to.
_INDEXES = re.compile(
    r"AllPages|Alle_Seiten|Toutes_les_pages|Todas|TutteLePagine|AllePagina|Wszystkie_strony"
    r"|SpecialPages|Spezialseiten|Pages_sp|P%C3%A1ginasEspeciales|PagineSpeciali|SpecialePagina"
    r"|Strony_specjalne|MyLanguage|FilePath|Redirect$",
    re.IGNORECASE,
)


def tool_of(url: str) -> str | None:
    """The tool's name as the URL has it, in lower case, if it is one."""
    may_be_one = "?" in url or "pe" in url or "Sp" in url or "/commit/" in url or "/blame/" in url
    if not may_be_one or not (found := _TOOL.search(url)):
        return None
    assert found.lastgroup
    name = found[found.lastgroup]
    return None if found.lastgroup == "special" and _INDEXES.match(name) else name.lower()
