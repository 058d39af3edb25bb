"""What a form sends. Each case has Chromium's answer, and a slow test asks Chromium again."""

from urllib.parse import parse_qsl

import pytest

from chaser_trio import Response
from tests.support.machine import program

SITE = "https://a.example"
PAGE = f"{SITE}/page?x=1"

# The attributes of an input, and the value that it sends.
INPUTS = {
    "value=' a&#10;b&#13; '": " ab ",
    "type=password value='a&#10;b'": "ab",
    "type=select value='a&#10;b'": "ab",
    "type=hidden value='a&#10;b'": "a\r\nb",
    "type=url value=' http://a/&#10;b '": "http://a/b",
    "type=email value=' a@b.c '": "a@b.c",
    "type=email multiple value=' a@b.c , d@e.f'": "a@b.c,d@e.f",
    "type=number value=-1.50e3": "-1.50e3",
    **{f"type=number value='{bad}'": "" for bad in ("1,5", " 1", "+1", "1.", "1e999", "٣")},
    "type=range": "50",
    "type=range min=1 max=4": "3",
    "type=range value=500": "100",
    "type=range value=x min=10 max=5": "10",
    "type=range value=2.5": "2.5",
    "type=range min=0 max=1 step=0.1 value=0.26": "0.3",
    "type=range min=0 max=10 step=4 value=10": "8",
    "type=range min=0 max=1 step=any": "0.5",
    "type=range min=0 step=-2 value=7.2": "7",
    "type=color": "#000000",
    "type=color value=#AABBCC": "#aabbcc",
    "type=color value=#F0a": "#ff00aa",
    "type=date value=2024-02-29": "2024-02-29",
    **{f"type=date value={bad}": "" for bad in ("2023-02-29", "0000-00-00", "1/2/2024")},
    "type=month value=2024-12": "2024-12",
    "type=month value=2024-13": "",
    "type=week value=2020-W53": "2020-W53",
    "type=week value=2021-W53": "",
    "type=time value=09:30:00": "09:30:00",
    "type=time value=9:30": "",
    "type=datetime-local value='2024-01-02 03:00:00'": "2024-01-02T03:00",
    "type=datetime-local value=2024-01-02T03:04:10.500": "2024-01-02T03:04:10.5",
    "type=datetime-local value=2024-01-02T03:04Z": "",
    "type=submit": "Submit",
    "type=submit value=''": "",
}
# The controls of a form, and the fields that they send.
CONTROLS = {
    **{f"<input name=a {attributes}>": [("a", value)] for attributes, value in INPUTS.items()},
    "<select name=a><option> b&nbsp;c\n d&nbsp;<script>1</script></select>": [
        ("a", "b\xa0c d\xa0")
    ],
    "<select name=a size=01><option>b</select><select name=c size=2px><option>d": [("a", "b")],
    "<select name=a size=x><option>b</select>": [("a", "b")],
    "<input type=radio name=a checked><input type=radio name=a checked disabled>": [],
    "<fieldset disabled><legend><input name=a></legend><legend><input name=b>": [("a", "")],
    "<datalist><input name=a></datalist>": [("a", "")],
    "<input name='a&#10;b'>": [("a\r\nb", "")],
    "<input name=a dirname=d><input dirname=e>": [("a", ""), ("d", "ltr")],
    "<p dir=rtl><textarea name=a dirname=d></textarea>": [("a", ""), ("d", "rtl")],
    "<p dir=rtl><input type=tel name=a dirname=d>": [("a", ""), ("d", "ltr")],
    "<input name=a dirname=d dir=auto value=1א>": [("a", "1א"), ("d", "rtl")],
    "<button name=a commandfor=x></button><button name=b type=x></button>": [("b", "")],
    "<input type=image name=a value=b>": [("a.x", "0"), ("a.y", "0")],
    "<input type=image>": [("x", "0"), ("y", "0")],
}
# A page, and the method and URL of its form's submission.
TARGETS = {
    "<form action=/f method=post><button formaction=''>": ("POST", PAGE),
    "<form action=/f method=post><button name=a formmethod=''>": ("GET", f"{SITE}/f?a="),
    "<form action=/f method=' post'><input name=a>": ("GET", f"{SITE}/f?a="),
    "<form action=/f enctype=text/plain><input name=a>": ("GET", f"{SITE}/f?a="),
    "<base href=/b/><form action=' ' method=post>": ("POST", PAGE),
    "<p id=f><form id=f><input name=a></form><input name=b form=f>": ("GET", f"{SITE}/page?a="),
    "<form id=''><input name=a><input name=b form=''>": ("GET", f"{SITE}/page?a="),
}
ENCODINGS = ["windows-1252", "windows-1251", "ISO-8859-2", "Shift_JIS", "EUC-KR", "GBK", "Big5"]
# A page's `Referrer-Policy` and its markup, and the `Referer` and `Origin` that it sends.
OWN, OTHER = "<form method=post action=/f>", "<form method=post action=https://b.example/>"
SOURCES = {
    ("", OWN): (PAGE, SITE),
    ("", OTHER): (f"{SITE}/", SITE),
    ("", "<form action=/f>"): (PAGE, None),
    ("", "<form action=https://a.example:8443/>"): (f"{SITE}/", None),
    ("no-referrer", OWN): (None, "null"),
    ("same-origin", OWN): (PAGE, SITE),
    ("same-origin", OTHER): (None, "null"),
    ("no-referrer, strict-origin, new", OWN): (f"{SITE}/", SITE),
    ("no-referrer", f"<meta name=Referrer content=ORIGIN>{OWN}"): (f"{SITE}/", SITE),
    ("", f"<meta name=referrer content=never>{OWN}"): (None, "null"),
}

SUBMIT = """() => { const form = document.forms[0]; form.noValidate = true
    const isButton = each => each.form == form && ["submit", "image"].includes(each.type)
    form.requestSubmit([...document.querySelectorAll("input, button")].find(isButton)) }"""


def ours(html, policy=""):
    headers = {"Content-Type": "text/html; charset=utf-8", "Referrer-Policy": policy}
    request = Response(url=f"{PAGE}#top", headers=headers, body=html.encode()).submit("form")
    return request.method, request.url.removesuffix("#top"), request.headers, request.body


@pytest.fixture(scope="module")
def chromiums():
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        served = {}
        tab.route("**/*", lambda route: route.fulfill(**served))

        def submit(html, policy=""):
            headers = {"Content-Type": "text/html; charset=utf-8", "Referrer-Policy": policy}
            served.update(body=html, headers=headers)
            tab.goto(PAGE)
            with tab.expect_navigation(), tab.expect_request("**/*") as sent:
                tab.evaluate(SUBMIT)
            request = sent.value
            return request.method, request.url, request.headers, request.post_data_buffer or b""

        yield submit


@pytest.fixture(params=["ours", pytest.param("Chromium", marks=pytest.mark.slow)])
def submit(request):
    return ours if request.param == "ours" else request.getfixturevalue("chromiums")


@pytest.mark.parametrize("controls", CONTROLS)
def test_the_fields(submit, controls):
    *_, body = submit(f"<form method=post>{controls}")
    assert parse_qsl(body.decode(), keep_blank_values=True) == CONTROLS[controls]


@pytest.mark.parametrize("html", TARGETS)
def test_the_method_and_the_url(submit, html):
    assert submit(html)[:2] == TARGETS[html]


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_name_of_the_encoding(submit, name):
    *_, body = submit(f"<form method=post accept-charset={name}><input type=hidden name=_charset_>")
    assert body.decode() == f"_charset_={name}"


@pytest.mark.parametrize(("policy", "html"), SOURCES)
def test_what_it_tells_of_its_page(submit, policy, html):
    _, _, headers, _ = submit(html, policy)
    assert (headers.get("referer") or None, headers.get("origin")) == SOURCES[policy, html]
