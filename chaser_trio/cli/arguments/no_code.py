"""The flags that take the place of a trapper in `chaser crawl`."""

from typing import Annotated

import attrs
from cyclopts import Group, Parameter

WHERE = Group("Where to go", sort_key=0)
WHAT = Group("What to keep", sort_key=1)


@Parameter(name="*", group=WHERE, negative=(), show_default=False)
@attrs.frozen(kw_only=True, eq=False, repr=False)
class Where:
    """The flags that choose which pages are fetched."""

    seeds: Annotated[
        str | None,
        Parameter(
            metavar="FILE",
            allow_leading_hyphen=True,
            help="More URLs, from a text or CSV file; - is standard input.",
        ),
    ] = None
    sitemap: Annotated[bool, Parameter(help="Visit the pages that the sites' sitemaps list.")] = (
        False
    )
    documents: Annotated[
        bool, Parameter(help="Also visit PDF, Office, OpenDocument, EPUB, Markdown and text files.")
    ] = False
    allow: Annotated[
        tuple[str, ...], Parameter(metavar="REGEX", help="Follow only links that match one.")
    ] = ()
    deny: Annotated[
        tuple[str, ...], Parameter(metavar="REGEX", help="Follow no link that matches one.")
    ] = ()
    domain: Annotated[
        tuple[str, ...],
        Parameter(metavar="HOST", help="Stay within these domains, in place of the seeds' hosts."),
    ] = ()


@Parameter(name="*", group=WHAT, negative=(), show_default=False)
@attrs.frozen(kw_only=True, eq=False, repr=False)
class What:
    """The flags that choose what is kept of each page."""

    extract: Annotated[
        str | None,
        Parameter(
            metavar="KIND",
            help="With no selectors, a row for each of the site's 'products' or 'articles', "
            "or for each of the 'records' in the seeds' lists.",
        ),
    ] = None
    field: Annotated[
        tuple[str, ...],
        Parameter(
            metavar="NAME=CSS", help="A column of the first match; 'NAME[]=CSS' takes all matches."
        ),
    ] = ()
    each: Annotated[
        str | None, Parameter(metavar="CSS", help="Make an item of each match, not of each page.")
    ] = None
    markdown: Annotated[bool, Parameter(help="Add each page's main content, as Markdown.")] = False
    markdown_dir: Annotated[
        str | None,
        Parameter(metavar="FOLDER", help="Keep a .md file for each page, laid out as the site is."),
    ] = None
    content: Annotated[
        tuple[str, ...],
        Parameter(metavar="CSS", help="Make the Markdown of these elements, not the main content."),
    ] = ()
    drop: Annotated[
        tuple[str, ...], Parameter(metavar="CSS", help="Leave these elements out of the Markdown.")
    ] = ()
    sections: Annotated[
        bool, Parameter(help="Cut the Markdown at its headings, and write a row for each section.")
    ] = False
    max_chars: Annotated[
        int | None, Parameter(metavar="N", help="Cut longer sections into pieces of this length.")
    ] = None
    download: Annotated[
        tuple[str, ...],
        Parameter(metavar="CSS", help="Save the files that the matches link to or show."),
    ] = ()
    wait_for: Annotated[
        str | None, Parameter(metavar="CSS", help="Render in a browser until this is there.")
    ] = None
    scroll: Annotated[
        bool, Parameter(help="Render in a browser, and scroll until nothing more comes.")
    ] = False
    language: Annotated[
        tuple[str, ...],
        Parameter(metavar="CODE", help="Keep only pages in these languages."),
    ] = ()
    follow_canonical: Annotated[
        bool, Parameter(help="Keep the rel=canonical page in place of its copies.")
    ] = False
    drop_near_duplicates: Annotated[
        bool, Parameter(help="Skip pages whose text is nearly that of another.")
    ] = False
