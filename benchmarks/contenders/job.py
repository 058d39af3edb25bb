"""What the peers' scripts share: their arguments, and the filter that drops seen links early."""

import sys
from collections import defaultdict
from urllib.parse import urljoin

START, DETAIL, OUTPUT = sys.argv[1:4]
AT_ONCE = 32


class Links:
    def __init__(self):
        self._site = urljoin(START, "/")
        self._seen = {START}
        self._joined = defaultdict(set)  # references, by the folder or origin that they depend on

    def unseen(self, base, references):
        """Each page of the site once. A reference that was joined before costs one look-up."""
        in_origin, in_folder = self._joined[None], self._joined[base.rpartition("/")[0]]
        for reference in {reference.partition("#")[0] for reference in references}:
            joined = in_origin if reference.startswith("/") else in_folder
            if reference in joined:
                continue
            joined.add(reference)
            url = urljoin(base, reference)
            if url not in self._seen and url.startswith(self._site) and url.endswith(".html"):
                self._seen.add(url)
                yield url


def item(url, css):
    """The four fields, from a `css` method in the style of parsel."""
    return {
        "url": url,
        "title": css("title::text").get(""),
        "heading": css("h1::text").get(""),
        "detail": css(f"{DETAIL}::text").get(""),
    }
