"""Markdown and plain text as HTML."""

import re
from html import escape

from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"\A---\r?\n(?=[\w-]+:)(.*?\n)---\r?\n", re.DOTALL)
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\n)+")
_LAID_OUT = re.compile(r"^\s|\t|\S {3}", re.MULTILINE)


def of_markdown(text: str) -> str:
    """GitHub's dialect. Front matter is kept as code, or its last line would be a heading."""
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    html: str = parser.render(_FRONT_MATTER.sub(r"```yaml\n\1```\n", text))
    return html


def of_text(text: str) -> str:
    """Blank lines part paragraphs. One that is laid out with spaces keeps them, as code."""
    blocks = _BLANK_LINES.split("\n".join(text.splitlines()))
    return "".join(
        f"<pre>{escape(block)}</pre>"
        if _LAID_OUT.search(block)
        else "<p>{}</p>".format(escape(block).replace("\n", "<br>"))
        for block in blocks
    )
