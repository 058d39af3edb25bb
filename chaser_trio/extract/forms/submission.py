"""Forms, sent as a browser sends them (HTML Standard, 4.10.22)."""

import mimetypes
import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeGuard

import xxhash
from selectolax.lexbor import LexborNode
from w3lib.encoding import resolve_encoding

from chaser_trio.errors import InvalidRequest
from chaser_trio.extract.forms.owners import controls_of
from chaser_trio.extract.forms.values import kind_of, values_of
from chaser_trio.extract.html.tree import ancestors_of
from chaser_trio.extract.links import referrer
from chaser_trio.extract.links.link import UrlResolver, output_encoding
from chaser_trio.headers import Headers
from chaser_trio.request import FormData, Request

_LINE_BREAK = re.compile(r"\r\n?|\n")
_NAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})
_WITH_DIRECTION = ("hidden", "text", "search", "tel", "url", "email", "password", "textarea")
_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}  # by a letter's class in Unicode
# Where Python's name for an encoding is not the web's (Encoding Standard, 4.2).
_ENCODING_NAMES = {
    **{f"cp{number}": f"windows-{number}" for number in (874, *range(1250, 1259))},
    **{f"iso8859-{number}": f"ISO-8859-{number}" for number in range(2, 17)},
    "cp866": "IBM866",
    "cp932": "Shift_JIS",
    "cp949": "EUC-KR",
    "big5hkscs": "Big5",
    "euc_jp": "EUC-JP",
    "iso2022_jp": "ISO-2022-JP",
    "gb18030": "gb18030",
    "mac-roman": "macintosh",
    "mac-cyrillic": "x-mac-cyrillic",
}


class Upload(NamedTuple):
    """The value of a file field."""

    filename: str
    content: bytes


Field = tuple[str, str | Upload]
Given = Mapping[str, list[str | Upload]]  # a name with no values is to be left out


def form_request(
    form: LexborNode,
    html: str,
    data: FormData,
    page_url: str,
    resolver: UrlResolver,
    options: dict[str, Any],
    page_headers: Headers | None = None,
) -> Request:
    """The submission of `form`, whose tree was built from `html`."""
    given = _given_values(data)
    controls = controls_of(form, html)
    _refuse_stray_password(form, given.keys() - {_name(control) for control in controls})
    button = _button_to_press(controls, given)
    encoding = _encoding_of(form) or resolver.encoding
    fields = _merged(_fields(controls, button, encoding), _with_clicks(given, controls))

    def setting(name: str) -> str:
        if button and f"form{name}" in button.attrs:
            return button.attrs.sget(f"form{name}")
        return form.attrs.sget(name)

    url = resolver.web_url(setting("action").strip() or page_url)
    if url is None:
        raise InvalidRequest(f"the form's action {setting('action')[:200]!r} is not an http(s) URL")
    if setting("method").lower() == "dialog" and "method" not in options:
        raise InvalidRequest("the form only closes a dialog; give method= to send it all the same")
    method = options.pop("method", "POST" if setting("method").lower() == "post" else "GET")
    texts = [(name, _crlf(v.filename) if isinstance(v, Upload) else v) for name, v in fields]

    # Guards against forged requests refuse one that does not say where it comes from.
    policy = _referrer_policy(form, page_headers or Headers())
    headers = Headers({"Referer": referrer.referer_for(url, page_url, policy)})
    if method.upper() != "GET":
        headers |= {"Origin": referrer.origin_for(url, page_url, policy)}
    headers |= Headers(options.pop("headers", None))

    match "" if method.upper() == "GET" else setting("enctype").lower():
        case "multipart/form-data":
            content_type, body = _multipart(fields, encoding)
        case "text/plain":
            lines = "".join(f"{name}={value}\r\n" for name, value in texts)
            content_type, body = "text/plain", _encode(lines, encoding)
        case _:
            return Request.from_form(
                url, texts, method=method, encoding=encoding, headers=headers, **options
            )
    headers = Headers({"Content-Type": content_type}) | headers
    return Request(url, method=method, headers=headers, body=body, **options)


def _referrer_policy(form: LexborNode, page_headers: Headers) -> str:
    if "noreferrer" in form.attrs.sget("rel").lower().split():
        return "no-referrer"
    tags = form.parser.css("meta[name=referrer i]")
    return referrer.policy_of(page_headers, (tag.attrs.sget("content") for tag in tags))


def _refuse_stray_password(form: LexborNode, added: set[str]) -> None:
    """A page's first form is often its search box, which would put the password in a URL."""
    if not added:
        return
    for field in form.parser.css("form input[type=password]"):
        if (name := field.attrs.sget("name")) in added and form not in ancestors_of(field):
            raise InvalidRequest(
                f"the password field {name!r} is in another form; "
                "select that one, as with 'form:has([type=password])'"
            )


def _name(control: LexborNode) -> str:
    return control.attrs.sget("name")


def _is_disabled(control: LexborNode) -> bool:
    """A disabled fieldset disables all that is in it, but for its first legend."""
    if "disabled" in control.attrs:
        return True
    child = control
    for ancestor in ancestors_of(control):
        if ancestor.tag == "fieldset" and "disabled" in ancestor.attrs:
            legend = next((node for node in ancestor.iter() if node.tag == "legend"), None)
            if legend is None or legend.mem_id != child.mem_id:
                return True
        child = ancestor
    return False


def _button_to_press(controls: list[LexborNode], given: Given) -> LexborNode | None:
    """The button that the data names, or else the first, as for the Enter key (4.10.22.2).

    If the first is disabled, none is pressed: the next may be "Forgot your password?" or "Delete".
    A disabled button that is named is pressed, since a script would have enabled it.
    """
    buttons = [control for control in controls if kind_of(control) in ("submit", "image")]
    field_names = {_name(each) for each in controls if kind_of(each) not in ("submit", "image")}
    exact = [each for each in buttons if values_of(each)[0] in given.get(_name(each), [])]
    named = [
        button
        for button in buttons
        if any(given.get(name) for name in {_name(button), *_click_names(button)} - field_names)
    ]
    if wanted := exact or named:
        return min(wanted, key=_is_disabled)
    return buttons[0] if buttons and not _is_disabled(buttons[0]) else None


def _click_names(control: LexborNode) -> list[str]:
    """The fields in which an image button tells where it was clicked."""
    prefix = f"{name}." if (name := _name(control)) else ""
    return [f"{prefix}x", f"{prefix}y"] if kind_of(control) == "image" else []


def _with_clicks(given: Given, controls: list[LexborNode]) -> Given:
    """To leave out an image button is to leave out the fields that it sends."""
    left_out = (control for control in controls if given.get(_name(control)) == [])
    return {**{name: [] for control in left_out for name in _click_names(control)}, **given}


def _fields(controls: list[LexborNode], button: LexborNode | None, encoding: str) -> list[Field]:
    """The entry list (4.10.22.4)."""
    radios = (each for each in controls if kind_of(each) == "radio" and "checked" in each.attrs)
    checked_radios = {_name(radio): radio for radio in radios}  # each unchecks the one before
    fields: list[Field] = []
    for control in controls:
        name, kind = _name(control), kind_of(control)
        is_button = kind in ("submit", "image", "button", "reset")
        if control is not button and (is_button or _is_disabled(control)):
            continue
        if kind == "image":
            fields += [(click, "0") for click in _click_names(control)]
        elif not name or (kind == "radio" and control is not checked_radios.get(name)):
            continue
        elif kind == "file":
            fields.append((name, Upload("", b"")))
        elif kind == "hidden" and name.lower() == "_charset_":
            fields.append((name, _ENCODING_NAMES.get(encoding, encoding.upper())))
        else:
            fields += [(name, value) for value in values_of(control)]
        if kind in _WITH_DIRECTION and (dirname := control.attrs.sget("dirname")):
            fields.append((dirname, _direction_of(control)))
    return fields


def _direction_of(control: LexborNode) -> str:
    for node in (control, *ancestors_of(control)):
        direction = node.attrs.sget("dir").lower() if node.is_element_node else ""
        if direction in ("ltr", "rtl"):
            return direction
        if direction == "auto":
            text = values_of(control)[0] if node is control else node.text()
            classes = map(unicodedata.bidirectional, text)
            return next((_DIRECTIONS[each] for each in classes if each in _DIRECTIONS), "ltr")
        if node is control and kind_of(control) == "tel":
            break
    return "ltr"


def _given_values(data: FormData) -> dict[str, list[str | Upload]]:
    given: dict[str, list[str | Upload]] = {}
    for name, value in data.items() if isinstance(data, Mapping) else data:
        values = value if isinstance(value, list | tuple) and not _is_upload(value) else [value]
        given.setdefault(name, []).extend(_given_value(name, v) for v in values if v is not None)
    return given


def _given_value(name: str, value: object) -> str | Upload:
    if isinstance(value, bytes):
        raise InvalidRequest(f"give the field {name!r} as text, or as a (file name, bytes) pair")
    return Upload(*value) if _is_upload(value) else str(value)


def _is_upload(value: object) -> TypeGuard[tuple[str, bytes]]:
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], bytes)


def _merged(fields: list[Field], given: Given) -> list[Field]:
    """Given values stand where the form has the first field of their name, or else at the end."""
    unplaced = dict(given)
    merged: list[Field] = []
    for name, value in fields:
        merged += [(name, v) for v in (unplaced.pop(name, []) if name in given else [value])]
    merged += [(name, value) for name, values in unplaced.items() for value in values]
    return [(_crlf(str(name)), _crlf(v) if isinstance(v, str) else v) for name, v in merged]


def _crlf(text: str) -> str:
    return _LINE_BREAK.sub("\r\n", text)


def _encoding_of(form: LexborNode) -> str | None:
    labels = form.attrs.sget("accept-charset").replace(",", " ").split()
    return next(map(output_encoding, filter(None, map(resolve_encoding, labels))), None)


def _multipart(fields: list[Field], encoding: str) -> tuple[str, bytes]:
    parts = [_part(name, value, encoding) for name, value in fields]
    # Not random, so that the same submission is the same request after a resume.
    boundary = xxhash.xxh3_128_hexdigest(b"".join(parts))
    line = f"--{boundary}".encode()
    body = b"".join(b"%b\r\n%b\r\n" % (line, part) for part in parts) + line + b"--\r\n"
    return f"multipart/form-data; boundary={boundary}", body


def _part(name: str, value: str | Upload, encoding: str) -> bytes:
    head = f'Content-Disposition: form-data; name="{name.translate(_NAME_ESCAPES)}"'
    if isinstance(value, str):
        return _encode(f"{head}\r\n\r\n{value}", encoding)
    content_type = mimetypes.guess_type(value.filename)[0] or "application/octet-stream"
    head += f'; filename="{value.filename.translate(_NAME_ESCAPES)}"'
    return _encode(f"{head}\r\nContent-Type: {content_type}\r\n\r\n", encoding) + value.content


def _encode(text: str, encoding: str) -> bytes:
    return text.encode(encoding, "xmlcharrefreplace")
