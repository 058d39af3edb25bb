"""The value that a control has before anyone touches it (HTML Standard, 4.10.5 to 4.10.11).

That is seldom more than its `value` attribute. But each type of input cleans the attribute in its
own way, so a slider without one sends "50", and a date that does not exist sends nothing.
"""

import math
import re
from collections.abc import Callable
from datetime import date
from decimal import ROUND_FLOOR, Decimal

from selectolax.lexbor import LexborNode

_SPACE = " \t\n\f\r"  # a no-break space is part of a value
_SPACES = re.compile(f"[{_SPACE}]+")
_NUMBER = re.compile(r"-?(\d+|\d*\.\d+)([eE][-+]?\d{1,9})?", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,3})?)?", re.ASCII)
_COLOR = re.compile(r"#([0-9a-f]{3}){1,2}")
_LIST_BOX_SIZE = re.compile(rf"[{_SPACE}]*\+?0*([2-9]|[1-9][0-9])")

_OTHER_TYPES = (
    *("hidden", "checkbox", "radio", "file", "submit", "image", "reset", "button"),
    *("search", "tel", "password", "email", "range"),
)


def kind_of(control: LexborNode) -> str:
    """An input's or a button's type, or else the element's name."""
    kind = control.attrs.sget("type").lower()
    if control.tag == "input":
        return kind if kind in _OTHER_TYPES or kind in _CLEANERS else "text"
    if control.tag != "button":
        return control.tag or ""
    if kind in ("submit", "reset", "button"):
        return kind
    return "button" if "command" in control.attrs or "commandfor" in control.attrs else "submit"


def values_of(control: LexborNode) -> list[str]:
    """What a control sends under its name, unless it is a file field or an image button."""
    attributes, kind = control.attrs, kind_of(control)
    value = attributes.sget("value")
    match kind:
        case "select":
            return [_option_value(option) for option in _chosen_options(control)]
        case "textarea":
            return [control.text()]
        case "checkbox" | "radio" if "checked" not in attributes:
            return []
        case "checkbox" | "radio" if "value" not in attributes:
            return ["on"]
        case "submit" if control.tag == "input" and "value" not in attributes:
            return ["Submit"]  # the label that a browser gives it
        case "hidden" | "checkbox" | "radio" | "submit":
            return [value]
        case "email":
            addresses = value.split(",") if "multiple" in attributes else [value]
            return [",".join(map(_trimmed_line, addresses))]
        case "range":
            return [_slider_position(control)]
    return [_CLEANERS.get(kind, _line)(value)]


def _chosen_options(select: LexborNode) -> list[LexborNode]:
    enabled = select.css("option:not([disabled], optgroup[disabled] *)")
    chosen = select.css("option[selected]")
    if "multiple" not in select.attrs:
        is_list_box = _LIST_BOX_SIZE.match(select.attrs.sget("size"))
        chosen = chosen[-1:] or ([] if is_list_box else enabled[:1])
    allowed = {option.mem_id for option in enabled}
    return [option for option in chosen if option.mem_id in allowed]


def _option_value(option: LexborNode) -> str:
    if "value" in option.attrs:
        return option.attrs.sget("value")
    texts = (
        node.text_content or ""
        for node in option.traverse(include_text=True)
        if node.is_text_node and node.parent and node.parent.tag != "script"
    )
    return _SPACES.sub(" ", "".join(texts)).strip(_SPACE)


def _slider_position(slider: LexborNode) -> str:
    """Its value, or else its middle, moved to the nearest step within its range."""

    def number(name: str, default: Decimal | int) -> Decimal:
        text = _number(slider.attrs.sget(name))
        return Decimal(repr(float(text))) if text else Decimal(default)

    low = number("min", 0)
    high = max(number("max", 100), low)
    position = min(max(number("value", (low + high) / 2), low), high)
    if slider.attrs.sget("step").lower() != "any":
        step = max(number("step", 1), Decimal(0)) or Decimal(1)
        base = number("min", number("value", 0))
        steps = ((position - base) / step + Decimal("0.5")).to_integral_value(ROUND_FLOOR)
        nearest = (base + (steps + offset) * step for offset in (0, -1, 1))
        position = next((each for each in nearest if low <= each <= high), position)
    return f"{position.normalize():f}"


def _line(value: str) -> str:
    return value.replace("\r", "").replace("\n", "")


def _trimmed_line(value: str) -> str:
    return _line(value).strip(_SPACE)


def _number(value: str) -> str:
    return value if _NUMBER.fullmatch(value) and math.isfinite(float(value)) else ""


def _color(value: str) -> str:
    value = value.strip(_SPACE).lower()
    if not _COLOR.fullmatch(value):
        return "#000000"
    return value if len(value) == 7 else "#" + "".join(digit * 2 for digit in value[1:])


def _in_calendar(value: str, pattern: str, day_of: Callable[..., date], *rest: int) -> str:
    """The value, if the numbers in it, followed by `rest`, name a day."""
    if not (found := re.fullmatch(pattern, value, re.ASCII)):
        return ""
    try:
        day_of(*map(int, found.groups()), *rest)
    except ValueError:
        return ""
    return value


def _date(value: str) -> str:
    return _in_calendar(value, r"(\d{4})-(\d\d)-(\d\d)", date)


def _time(value: str) -> str:
    return value if _TIME.fullmatch(value) else ""


def _date_and_time(value: str) -> str:
    """With a "T", and the time as short as it can be."""
    day, _, time = value.replace(" ", "T").partition("T")
    if not (_date(day) and _time(time)):
        return ""
    time = time.rstrip("0").removesuffix(".") if "." in time else time
    return f"{day}T{time[:5]}{time[5:].removesuffix(':00')}"


_CLEANERS: dict[str, Callable[[str], str]] = {
    "url": _trimmed_line,
    "number": _number,
    "color": _color,
    "date": _date,
    "month": lambda value: _in_calendar(value, r"(\d{4})-(\d\d)", date, 1),
    "week": lambda value: _in_calendar(value, r"(\d{4})-W(\d\d)", date.fromisocalendar, 1),
    "time": _time,
    "datetime-local": _date_and_time,
}
