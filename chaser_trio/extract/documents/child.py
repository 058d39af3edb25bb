"""The converter's process: an `Order` on standard input, and the reply on standard output."""

import os
import resource
import signal
import sys
from html import escape

from msgspec import msgpack
from selectolax.lexbor import LexborNode

from chaser_trio import reasons
from chaser_trio.errors import Skip, is_panic
from chaser_trio.extract.documents import markup
from chaser_trio.extract.documents.converted import MAX_HTML_CHARS, Converted, Order, Refusal, write
from chaser_trio.extract.html.tree import parse_html, squeeze
from chaser_trio.extract.links.link import UrlResolver


def converted(order: Order) -> Converted:
    """Raises `Skip` with the reason why not."""
    title, left_out = "", dict[str, int]()
    match order.kind:
        case "pdf":
            from chaser_trio.extract.documents.pdf.reader import read_pdf

            title, body, left_out = read_pdf(order.body, tables=order.tables)
        case "package":
            from chaser_trio.extract.documents.packages import read_package

            body = read_package(order.body)
        case "markdown":
            body = markup.of_markdown(order.body.decode())
        case "text":
            body = markup.of_text(order.body.decode())
    if len(body) > MAX_HTML_CHARS:
        raise Skip(reasons.LARGE_DOCUMENT)
    root = parse_html(f"<!doctype html><body>{body}")
    markdown, headings, landmarks = write(root, UrlResolver(order.url).join)
    texts = [heading.text for heading in headings]
    title = squeeze(title) or _sole_top_heading(root, markdown) or order.name
    html = f"<!doctype html><title>{escape(title)}</title><body>{body}"
    return Converted(html, markdown, texts, list(landmarks), left_out)


def _sole_top_heading(root: LexborNode, markdown: str) -> str:
    """The heading that opens the document, unless it is the first of several chapters."""
    level = len(markdown) - len(markdown.lstrip("#"))
    peers = root.css(f"h{level}") if level else []
    return squeeze(peers[0].text()) if len(peers) == 1 else ""


def _limit(order: Order) -> None:
    """The kernel enforces both, so they hold inside a library, and after the crawl is killed."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(order.seconds)
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY or most > order.memory_bytes:
        resource.setrlimit(resource.RLIMIT_DATA, (order.memory_bytes, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main() -> None:
    """Convert one document."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the reply
    order = msgpack.decode(sys.stdin.buffer.read(), type=Order)
    _limit(order)
    reply: Converted | Refusal
    try:
        reply = converted(order)
    except Skip as skip:
        reply = Refusal(skip.reason)
    except BaseException as error:
        if not is_panic(error):
            raise
        reply = Refusal(reasons.DAMAGED_DOCUMENT)
    with replies:
        replies.write(msgpack.encode(reply))


if __name__ == "__main__":
    main()
