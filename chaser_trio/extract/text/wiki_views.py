"""What a wiki serves with the status 200 in the place of an article, and marks as such."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chaser_trio.response import Response

# DokuWiki's page that does not exist, its index as seen from each page, and a picture's details.
_VIEWS = ".dokuwiki:is(.mode_show.notFound,.mode_index),#dokuwiki__detail"


def has_no_content(response: "Response") -> bool:
    """The status cannot tell, and nor can `noindex`, which DokuWiki gives each fresh edit too."""
    return response.is_html and b"dokuwiki" in response.body and bool(response.css(_VIEWS))
