"""What the words near the heading say besides the price: stock, numbers, the brand, the picture."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.records.products import words
from chaser_trio.extract.records.products.surroundings import Surroundings, Text, names_of
from chaser_trio.extract.text.images import source_of

_MAX_PHRASE = 60
_STOCK_REACH = range(-30, 160)  # in texts from the heading
_CODE = re.compile(r"(?=[^\s]*\d)[A-Za-z0-9][\w./-]{2,39}(?<![./])")
_AFTER_LABEL = " .:#：\u200e\u200f"
_SKU_FIELDS = ":is(input[name=sku i],input[name=asin i],[data-product-sku],[data-sku],.sku)"
_NOT_A_PHOTO = re.compile(r"logo|icon|sprite|badge|flag|rating|stars|avatar|not.found", re.I)


def buy_buttons(around: Surroundings) -> Iterator[Text]:
    """Those for the page's own product."""
    for text in _phrases(around):
        phrase = text.text.lower().lstrip("+ ")
        if (
            text.distance in _STOCK_REACH
            and (words.BUY.match(phrase) or _is_named_so(text.element))
            and not (words.OUT_OF_STOCK.search(phrase) or around.is_foreign(text.element))
        ):
            yield text


def is_enabled(button: Text) -> bool:
    """Whether it can be pressed. Its words may be in an element of their own."""
    return not any(e and "disabled" in e.attrs for e in (button.element, button.element.parent))


def stated_stock(around: Surroundings) -> bool | None:
    """By the nearest words that tell."""
    near = (each for each in _phrases(around) if each.distance in _STOCK_REACH)
    for text in sorted(near, key=lambda each: (each.distance < 0, abs(each.distance))):
        phrase = text.text.lower().rstrip(".!")
        is_out = words.OUT_OF_STOCK.search(phrase)
        if (is_out or words.IN_STOCK.search(phrase)) and text.distance > -10:
            is_choice = any(each.tag == "label" for each in around.wrappers(text.element, 3))
            is_wish = re.search(r"\b(?:when|if|back in|notify|wenn)\b", phrase)
            if not (is_choice or is_wish or text.distance == 0 or around.is_foreign(text.element)):
                return not is_out
    return None


def labelled(around: Surroundings, label: re.Pattern[str]) -> Iterator[str]:
    """The values that have this label, after a colon or in the next text."""
    texts = [each for each in around.texts if each.text.strip(_AFTER_LABEL)]
    for text, following in pairwise([*texts, None]):
        assert text is not None
        if len(text.text) <= _MAX_PHRASE and (match := label.match(text.text.lower())):
            rest = text.text[match.end() :]
            value = rest.strip(_AFTER_LABEL) or (following.text if following else "")
            is_set_off = not rest.strip() or rest.lstrip()[0] in _AFTER_LABEL or is_code(value)
            if is_set_off and len(value) <= _MAX_PHRASE and not around.is_foreign(text.element):
                yield value.strip(_AFTER_LABEL)


def labelled_code(around: Surroundings, label: re.Pattern[str]) -> str | None:
    """The first value with this label that could be an article's number."""
    return next(filter(is_code, labelled(around, label)), None)


def sku_fields(around: Surroundings) -> Iterator[str]:
    """The numbers that the page keeps for its form and its scripts."""
    for element in around.heading.parser.css(_SKU_FIELDS)[:5]:
        written = (element.attrs.sget(name) for name in ("value", "data-product-sku", "data-sku"))
        value = next(filter(None, written), None) or element.text().strip()
        if is_code(value) and not around.is_foreign(element):
            yield value


def is_code(text: str) -> bool:
    """Whether it could be an article's number."""
    return bool(_CODE.fullmatch(text))


def as_gtin(text: str | None) -> str | None:
    """Its digits, if they are as many as a GTIN has and the last one checks the others."""
    digits = re.sub("[ -]", "", text or "")
    if not (re.fullmatch(r"[0-9]{8}|[0-9]{12,14}", digits) and digits.strip("0")):
        return None
    total = sum(int(digit) * (3 if n % 2 else 1) for n, digit in enumerate(reversed(digits)))
    return None if total % 10 else digits


def picture(around: Surroundings, name: str) -> str | None:
    """The address, as written, of the nearest image that is named as the product or is a photo."""
    fallback = None
    for box in islice(ancestors_of(around.heading), 6):
        for image in box.css("img")[:20]:
            source, alt = source_of(image), image.attrs.sget("alt").strip().lower()
            width = image.attrs.sget("width")
            # A drawing is an icon unless it says that it is large.
            if not source or (len(width) < 3 and (width.isdecimal() or ".svg" in source)):
                continue
            if _NOT_A_PHOTO.search(f"{source.rpartition('/')[2]} {names_of(image)}"):
                continue
            if not around.is_foreign(image):
                if alt and name.lower()[:30] in alt:
                    return source
                fallback = fallback or (source if _is_in_gallery(image) else None)
    return fallback


def _is_named_so(element: LexborNode) -> bool:
    """Class names are English in shops of every language."""
    buttons = (e for e in (element, element.parent) if e and e.tag in ("button", "input"))
    return any(words.BUY_CLASS.search(names_of(each)) for each in buttons)


def _is_in_gallery(image: LexborNode) -> bool:
    names = " ".join(map(names_of, (image, *islice(ancestors_of(image), 3))))
    return bool(re.search("product|gallery|main|zoom|photo|cover|image", names))


def _phrases(around: Surroundings) -> Iterator[Text]:
    return (each for each in around.texts if len(each.text) <= _MAX_PHRASE)
