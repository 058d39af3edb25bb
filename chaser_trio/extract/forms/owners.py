"""Which controls belong to a form (HTML Standard, 4.10.17.3).

The parser gives a form every control up to its end tag, even after a `</div>` or `</td>` has closed
the element. The tree does not show where that end tag stood, so a marked copy is parsed.
"""

import re
from bisect import bisect

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, parse_html

_CONTROLS = "input,button,select,textarea"
_PARTS = f"form,{_CONTROLS}"
_TAG = re.compile(rf"<(/(?=form))?(?:{_PARTS.replace(',', '|')})(?=[\s/>])", re.I | re.ASCII)
_MARK = "chaser-offset"


def controls_of(form: LexborNode, html: str) -> list[LexborNode]:
    """In document order. `html` is the text that the form's tree was built from."""
    parts = form.parser.css(_PARTS)
    copy = parse_html(_TAG.sub(_marked, html))
    offsets = [_offset(part.attrs.sget(_MARK)) for part in copy.css(_PARTS)]
    if len(offsets) != len(parts):  # a mark fell inside another tag, and changed it
        offsets = [-1] * len(parts)

    comments = (node.comment_content or "" for node in copy.traverse() if node.is_comment_node)
    ends = sorted(_offset(text.removeprefix(_MARK)) for text in comments if text.startswith(_MARK))
    forms = {at: part for at, part in zip(offsets, parts, strict=True) if part.tag == "form"}
    bounds = sorted([*forms, *ends])

    # Of elements that share an id, `form=` names the first.
    namesakes = (node for node in form.parser.css("[id]") if node.id == form.id)
    has_own_id = bool(form.id) and next(namesakes).mem_id == form.mem_id

    def is_owned(control: LexborNode, offset: int) -> bool:
        if "form" in control.attrs:
            return has_own_id and control.attrs.sget("form") == form.id
        before = bisect(bounds, offset)
        owner = forms.get(bounds[before - 1]) if before and offset >= 0 else None
        owner = owner or next((node for node in ancestors_of(control) if node.tag == "form"), None)
        return owner is not None and owner.mem_id == form.mem_id

    pairs = zip(parts, offsets, strict=True)
    return [part for part, offset in pairs if part.tag != "form" and is_owned(part, offset)]


def _marked(tag: re.Match[str]) -> str:
    """Neither mark has a quote or `-->`, so it is harmless in a comment, script or value."""
    return f"<!{_MARK}{tag.start()}>{tag[0]}" if tag[1] else f"{tag[0]} {_MARK}={tag.start()} "


def _offset(mark: str) -> int:
    return int(mark) if mark.isdecimal() and len(mark) < 20 else -1
