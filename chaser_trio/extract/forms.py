"""Forms, sent as a browser sends them (HTML Standard, 4.10.22)."""

import mimetypes
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeGuard

import xxhash
from selectolax.lexbor import LexborNode
from w3lib.encoding import resolve_encoding

from chaser_trio import urls
from chaser_trio.errors import InvalidRequest
from chaser_trio.extract.form_owners import controls_of
from chaser_trio.extract.links import Resolver, output_encoding
from chaser_trio.extract.tree import ancestors_of, squeeze
from chaser_trio.headers import Headers
from chaser_trio.request import FormData, Request

_LINE_BREAK = re.compile(r"\r\n?|\n")
_NAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


class Upload(NamedTuple):
    """The value of a file field."""

    filename: str
    content: bytes


Field = tuple[str, str | Upload]


def form_request(
    form: LexborNode,
    html: str,
    data: FormData,
    page_url: str,
    resolver: Resolver,
    options: dict[str, Any],
) -> Request:
    """The submission of `form`, whose tree was built from `html`."""
    given = _given_values(data)
    controls = [control for control in controls_of(form, html) if not _is_disabled(control)]
    _refuse_stray_password(form, given.keys() - {each.attrs.sget("name") for each in controls})
    button = _button_to_press(controls, given)
    encoding = _encoding_of(form) or resolver.encoding
    fields = _merged(_fields(controls, button, encoding), given)

    def setting(name: str) -> str:
        return ((button and button.attrs.sget(f"form{name}")) or form.attrs.sget(name)).strip()

    url = resolver.web_url(setting("action") or page_url)
    if url is None:
        raise InvalidRequest(f"the form's action {setting('action')[:200]!r} is not an http(s) URL")
    method = options.pop("method", "POST" if setting("method").lower() == "post" else "GET")
    texts = [(name, v.filename if isinstance(v, Upload) else v) for name, v in fields]
    if method.upper() == "GET":
        return Request.from_form(url, texts, method=method, encoding=encoding, **options)

    # Guards against forged requests refuse a POST that does not say where it comes from.
    headers = Headers({"Origin": urls.origin_of(page_url)}) | (options.pop("headers", None) or {})
    match setting("enctype").lower():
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


def _is_disabled(control: LexborNode) -> bool:
    if "disabled" in control.attrs:
        return True
    child = control
    for ancestor in ancestors_of(control):
        if ancestor.tag == "fieldset" and "disabled" in ancestor.attrs and child.tag != "legend":
            return True
        child = ancestor
    return False


def _kind(control: LexborNode) -> str:
    kind = control.attrs.sget("type").lower()
    if control.tag == "button":
        return kind if kind in ("button", "reset") else "submit"
    return kind if control.tag == "input" else control.tag or ""


def _button_to_press(
    controls: list[LexborNode], given: Mapping[str, list[str | Upload]]
) -> LexborNode | None:
    """The button that the data names, or else the first."""
    buttons = [control for control in controls if _kind(control) in ("submit", "image")]
    named = [button for button in buttons if given.get(button.attrs.sget("name"))]
    exact = [b for b in named if b.attrs.sget("value") in given[b.attrs.sget("name")]]
    return next(iter(exact or named or buttons), None)


def _fields(controls: list[LexborNode], button: LexborNode | None, encoding: str) -> list[Field]:
    checked_radios = {
        control.attrs.sget("name"): control
        for control in controls
        if _kind(control) == "radio" and "checked" in control.attrs
    }
    fields: list[Field] = []
    for control in controls:
        name, kind = control.attrs.sget("name"), _kind(control)
        if kind in ("submit", "image", "button", "reset") and control is not button:
            continue
        if kind == "image":
            fields += [(f"{name}.{axis}" if name else axis, "0") for axis in "xy"]
        elif kind == "hidden" and name.lower() == "_charset_":
            fields.append((name, encoding.upper()))
        elif name and (kind != "radio" or control is checked_radios.get(name)):
            fields += [(name, value) for value in _values(control, kind)]
    return fields


def _values(control: LexborNode, kind: str) -> Iterator[str | Upload]:
    if kind == "select":
        for option in _chosen_options(control):
            yield option.attrs.sget("value") if "value" in option.attrs else squeeze(option.text())
    elif kind == "textarea":
        yield control.text()
    elif kind == "file":
        yield Upload("", b"")
    elif kind not in ("checkbox", "radio"):
        yield control.attrs.sget("value")
    elif "checked" in control.attrs:
        yield control.attrs.sget("value") if "value" in control.attrs else "on"


def _chosen_options(select: LexborNode) -> list[LexborNode]:
    enabled = select.css("option:not([disabled], optgroup[disabled] *)")
    chosen = select.css("option[selected]")
    if "multiple" not in select.attrs:
        is_list_box = select.attrs.sget("size") not in ("", "0", "1")
        chosen = chosen[-1:] or ([] if is_list_box else enabled[:1])
    allowed = {option.mem_id for option in enabled}
    return [option for option in chosen if option.mem_id in allowed]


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


def _merged(fields: list[Field], given: Mapping[str, list[str | Upload]]) -> list[Field]:
    """Given values stand where the form has the first field of their name, or else at the end."""
    unplaced = dict(given)
    merged: list[Field] = []
    for name, value in fields:
        merged += [(name, v) for v in (unplaced.pop(name, []) if name in given else [value])]
    merged += [(name, value) for name, values in unplaced.items() for value in values]
    return [(name, _LINE_BREAK.sub("\r\n", v) if isinstance(v, str) else v) for name, v in merged]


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
