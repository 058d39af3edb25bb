"""Scrapy's two other kinds of request, as ways to make a plain `Request`."""

from typing import Unpack

from chaser_trio.errors import SelectorError
from chaser_trio.headers import Headers
from chaser_trio.request import FormData, FormOptions, Request, RequestOptions
from chaser_trio.response import Response


class FormRequest:
    """`Request.from_form` and `response.submit`, with the arguments that Scrapy gives them."""

    def __new__(  # type: ignore[misc]
        cls,
        url: str,
        *,
        formdata: FormData = (),
        method: str = "POST",
        **options: Unpack[FormOptions],
    ) -> Request:
        return Request.from_form(url, formdata, method=method, **options)

    @staticmethod
    def from_response(
        response: Response,
        *,
        formdata: FormData = (),
        formname: str | None = None,
        formid: str | None = None,
        formcss: str | None = None,
        formxpath: str | None = None,
        formnumber: int = 0,
        **options: Unpack[RequestOptions],
    ) -> Request:
        """Send one of the page's forms, by default the first, with `formdata` filled in."""
        if formname or formid:
            query = "//form[@name=$name]" if formname else "//form[@id=$name]"
            forms = response.xpath(query, name=formname or formid)
        elif formcss or formxpath:
            found = response.css(formcss) if formcss else response.xpath(formxpath or "")
            forms = found.xpath("ancestor-or-self::form")
        else:
            forms = response.css("form")[formnumber:]
        if not forms:
            wanted = formname or formid or formcss or formxpath or formnumber
            raise SelectorError(f"there is no form {wanted!r} on {response.url}")
        return response.submit(forms[0], formdata, **options)


def JsonRequest(url: str, *, data: object = None, **options: Unpack[RequestOptions]) -> Request:
    """`Request(url, json=data)`, which also asks for JSON in return."""
    headers = Headers({"Accept": "application/json"})
    if data is not None:
        options["json"] = data
    elif options.get("body"):
        headers |= {"Content-Type": "application/json"}
    options["headers"] = headers | Headers(options.get("headers"))
    return Request(url, **options)
