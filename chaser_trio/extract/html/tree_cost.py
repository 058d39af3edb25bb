"""An estimate of the work of building a page's tree, from its tags.

The HTML5 algorithm is quadratic in four ways. A tag may search all the open elements. Formatting
elements left open (`<b>`, `<font>`) are compared with each other, and copied into every later
block. An attribute is compared with the others of its tag. A new name is compared with a share of
the names before it.
"""

import re
from collections import defaultdict

MAX_STEPS = 400_000_000  # a step is one look at one open element, and takes some nanoseconds

_STEPS_PER_COPY = 250  # a copied node costs memory, more than time
CHARACTERS_PER_NODE = 200
_NAMES_PER_STEP = 25
_LEVELS_PER_STEP = 32  # what depth costs a tag that searches nothing, as queries pay for it later


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FORMATTING = _names("b big code em font i nobr s small strike strong tt u")
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
_CELLS = _names("td th caption object applet marquee template")
_BLOCKS = _CELLS | _names(
    "address article aside blockquote button center dd details dir div dl dt fieldset figcaption "
    "figure footer form h1 header li main menu nav ol p pre section select summary table tbody "
    "tr ul"
)
# Start tags that search the open elements. Others look only for the latest formatting element.
_SEARCHING = _BLOCKS | _names(
    "body col colgroup dialog frameset h2 h3 h4 h5 h6 hgroup hr html input keygen listing "
    "nobr optgroup option plaintext rb rp rt rtc search tfoot thead"
)
_SAME_AS = {"th": "td", "dt": "dd", "thead": "tbody", "tfoot": "tbody"}
_SAME_AS |= {f"h{level}": "h1" for level in range(2, 7)}
# A start tag closes an open element of its own name, unless one of these lies between them.
_CLOSES_ITS_LIKE = {
    "p": ("button", "td", "object"),
    "li": ("ul", "ol", "dd", "td", "section", "blockquote"),
    "dd": ("dl", "li", "td", "section", "blockquote"),
    "td": ("table",),
    "tr": ("table",),
    "tbody": ("table",),
    "option": ("select",),
}

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea|title|xmp|iframe)[\s>].*?(?:</\1|\Z)"
    r"""|(/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+))""",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")


def is_too_costly(html: str) -> bool:
    """Whether the estimate passes `MAX_STEPS`."""
    estimate = _Estimate()
    for match in _TAG.finditer(html):
        _, slash, name, attributes = match.groups()
        if slash:
            estimate.end_tag(name.lower())
        elif name:
            estimate.start_tag(name.lower(), attributes)
        if estimate.steps > MAX_STEPS:
            return True
    return False


def attribute_names(html: str) -> set[str]:
    """The distinct names of the attributes in some markup."""
    return {
        name for *_, attributes in _TAG.findall(html) for name in _ATTRIBUTE.findall(attributes)
    }


class _Estimate:
    """A rough model of the tree builder's stack, which counts its steps and builds nothing."""

    def __init__(self) -> None:
        self.steps = 0
        self._stack: list[tuple[str, int]] = []  # a name, and how much formatting was open before
        self._depths: defaultdict[str, list[int]] = defaultdict(lambda: [-1])
        self._block_depths = [-1]
        self._formatting: list[tuple[str, str, int]] = []  # name, attributes, size in nodes
        self._formatting_nodes = 0
        self._formatting_depths: list[int] = []  # the height of the stack under each
        self._attribute_names: set[str] = set()
        self._merged_attributes = 0

    def start_tag(self, name: str, attributes: str) -> None:
        count = self._count_attributes(attributes) if attributes else 0
        names = len(self._depths) + len(self._attribute_names)
        self.steps += (
            self._search(name) + count * count // 2 + (1 + count) * names // _NAMES_PER_STEP
        )
        if name in FORMATTING or name == "a":
            self._open_formatting(name, attributes, count)
        elif name in ("html", "body"):
            self._merged_attributes += count
            self.steps += count * self._merged_attributes
        elif name not in VOID and not (attributes.endswith("/") and self._in_foreign_content()):
            self._open(_SAME_AS.get(name, name))

    def end_tag(self, name: str) -> None:
        name = _SAME_AS.get(name, name)
        depth = self._depths[name][-1]
        if depth >= 0 and (name in _BLOCKS or depth > self._block_depths[-1]):
            self._close_down_to(depth)
        elif not self._close_formatting(name):
            self.steps += 2 * len(self._stack) + len(self._depths) // _NAMES_PER_STEP

    def _search(self, name: str) -> int:
        depth = len(self._stack)
        if name in _SEARCHING:
            return depth
        above_formatting = depth - self._formatting_depths[-1] if self._formatting else 0
        return max(above_formatting, depth // _LEVELS_PER_STEP)

    def _count_attributes(self, attributes: str) -> int:
        names = _ATTRIBUTE.findall(attributes)
        self._attribute_names.update(names)
        return len(names)

    def _in_foreign_content(self) -> bool:
        return self._depths["svg"][-1] >= 0 or self._depths["math"][-1] >= 0

    def _open(self, name: str) -> None:
        depth = self._depths[name][-1]
        fences = _CLOSES_ITS_LIKE.get(name)
        if fences and depth >= 0 and all(self._depths[fence][-1] < depth for fence in fences):
            self._close_down_to(depth)
        self._depths[name].append(len(self._stack))
        if name in _BLOCKS:
            self._block_depths.append(len(self._stack))
        self._stack.append((name, len(self._formatting)))

    def _close_down_to(self, depth: int) -> None:
        while len(self._stack) > depth:
            name, formatting_before = self._stack.pop()
            self._depths[name].pop()
            if name in _BLOCKS:
                self._block_depths.pop()
            while name in _CELLS and len(self._formatting) > formatting_before:
                self._formatting_nodes -= self._formatting.pop()[2]
                self._formatting_depths.pop()
        self.steps += self._formatting_nodes * _STEPS_PER_COPY

    def _open_formatting(self, name: str, attributes: str, count: int) -> None:
        if name == "a":
            self._close_formatting(name)
        element = (name, attributes, 1 + count + len(attributes) // CHARACTERS_PER_NODE)
        self.steps += self._formatting_nodes * (8 + count)
        if self._formatting.count(element) < 3:  # the standard's "Noah's Ark" clause
            self._formatting.append(element)
            self._formatting_depths.append(len(self._stack))
            self._formatting_nodes += element[2]
        else:
            self._open(name)
            self._formatting_depths[-1] = len(self._stack)

    def _close_formatting(self, name: str) -> bool:
        for index in reversed(range(len(self._formatting))):
            if self._formatting[index][0] == name:
                self._formatting_nodes -= self._formatting.pop(index)[2]
                del self._formatting_depths[index]
                return True
            self.steps += 20  # what this search itself costs
        return False
