from email import message_from_bytes

import pytest

from chaser_trio import InvalidRequest, SelectorError
from tests.extract.pages import URL, page


def sent(controls, data=()):
    return page(f"<form method=post>{controls}</form>").submit("form", data).body.decode()


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ("<input type=hidden name=t value='a b&'><input name=e><input value=x>", "t=a+b%26&e="),
        ("<input type=checkbox name=a checked><input type=CHECKBOX name=b>", "a=on"),
        ("<input type=radio name=r value=1 checked><input type=radio name=r checked>", "r=on"),
        ("<select name=s><option disabled>a<option> b  c <option>d</select>", "s=b+c"),
        ("<select name=s><option>a<option selected value=''>b</select>", "s="),
        ("<select name=s><option selected disabled>a<option>b</select>", ""),
        ("<select name=s multiple><option selected>a<option>b<option selected>c", "s=a&s=c"),
        ("<select name=s multiple><option>a</select><select name=t size=3><option>a", ""),
        ("<textarea name=t>\na\nb</textarea>", "t=a%0D%0Ab"),
        ("<input name=a disabled><fieldset disabled><legend><input name=b></legend><input name=c>",
         "b="),
        ("<input type=reset name=r><button name=b value=1></button><button name=c>", "b=1"),
        ("<input type=image name=go>", "go.x=0&go.y=0"),
        ("<input type=hidden name=_charset_>", "_charset_=UTF-8"),
        ("<input name=a form=other><input type=file name=f>", "f="),
    ],
)  # fmt: skip
def test_a_form_sends_what_a_browser_sends(controls, expected):
    assert sent(controls) == expected


def test_data_replaces_removes_and_adds_fields():
    controls = "<input name=a value=1><input name=b><input name=a value=2><input name=c value=3>"
    assert sent(controls, {"z": 0, "b": None, "a": ["x", "y"]}) == "a=x&a=y&c=3&z=0"


def test_naming_a_button_presses_it():
    response = page("""<form action=/save><button name=save></button>
        <button name=do value=copy></button>
        <button name=do value=drop formaction=/drop formmethod=post></button></form>""")
    request = response.submit("form", {"do": "drop"})
    assert (request.url, request.body) == ("https://books.example/drop", b"do=drop")


@pytest.mark.parametrize(
    "html",
    [
        "<form id=f><input name=a></form><input name=x><input name=b form=f>",
        "<table><form><tr><td><input name=a><input name=b></form><tr><form><td><input name=x>",
    ],
)
def test_a_form_owns_controls_outside_its_element(html):
    assert page(html).submit("form").url == "https://books.example/shelf/page?a=&b="


def test_a_post_goes_to_the_page_itself_and_names_its_origin():
    response = page("<base href=/other/><form method=POST action=''></form>")
    request = response.submit("form", callback="done", headers={"X-A": "1"})
    assert (request.method, request.url, request.callback) == ("POST", URL, "done")
    assert dict(request.headers) == {
        "content-type": "application/x-www-form-urlencoded",
        "origin": "https://books.example",
        "referer": URL,
        "x-a": "1",
    }


@pytest.mark.parametrize(
    ("attribute", "query"),
    [("", "%E9%26%2326085%3B"), ("accept-charset='x utf-8'", "%C3%A9%E6%97%A5")],
)
def test_a_form_is_sent_in_the_encoding_of_its_page(attribute, query):
    response = page(f"<form action=/s?old=1 {attribute}></form>", encoding="windows-1252")
    assert response.submit("form", {"q": "é日"}).url == f"https://books.example/s?q={query}"


def test_multipart_carries_files_and_is_the_same_each_time():
    response = page("<form method=post enctype=multipart/form-data><input name=t value=é></form>")
    data = {'f"\r\nX: 1': ("a.png", b"\x89\r\n--")}
    request = response.submit("form", data)
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + request.body).get_payload()
    assert [
        (p.get_filename(), p.get_content_type(), p.get_payload(decode=True)) for p in parts
    ] == [
        (None, "text/plain", "é".encode()),
        ("a.png", "image/png", b"\x89\r\n--"),
    ]
    assert b'name="f%22%0D%0AX: 1"' in request.body
    assert request == response.submit("form", data)


def test_plain_text_forms_send_a_line_for_each_field():
    request = page("<form method=post enctype=text/plain>").submit("form", {"a": "b c"})
    assert (request.headers["content-type"], request.body) == ("text/plain", b"a=b c\r\n")


def test_a_form_that_cannot_be_sent_says_why():
    response = page("<p><form action='javascript:go()'></form>")
    with pytest.raises(SelectorError, match="'p' selects no form on https://books"):
        response.submit("p")
    with pytest.raises(InvalidRequest, match="action 'javascript:go"):
        response.submit("form")


def test_a_password_is_not_sent_through_the_search_box():
    response = page(
        "<form action=/search><input name=q></form>"
        "<form action=/login method=post><input name=user><input type=PASSWORD name=pw></form>"
    )
    with pytest.raises(InvalidRequest, match="'pw' is in another form"):
        response.submit("form", {"user": "ann", "pw": "secret"})
    assert response.submit("form:has([type=password])", {"pw": "secret"}).body == b"user=&pw=secret"
    assert response.submit("form", {"user": "ann"}).url.endswith("/search?q=&user=ann")


def test_a_password_field_that_a_script_would_enable_can_be_filled():
    assert sent("<input type=password name=pw disabled>", {"pw": "secret"}) == "pw=secret"


@pytest.mark.parametrize(
    "first",
    ["<button name=go disabled></button>", "<fieldset disabled><button></button></fieldset>"],
)
def test_a_disabled_first_button_does_not_hand_on_to_the_next(first):
    response = page(f"""<form action=/login method=post><input type=password name=pw>{first}
        <button name=forgot formaction=/forgot>""")
    request = response.submit("form", {"pw": "secret"})
    assert (request.url, request.body) == ("https://books.example/login", b"pw=secret")


def test_a_disabled_button_is_pressed_if_it_is_named():
    response = page("<form><button name=a></button><button name=b value=1 formaction=/b disabled>")
    assert response.submit("form", {"b": 1}).url == "https://books.example/b?b=1"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"find": None}, "q="),
        ({"find.y": None}, "q=&find.x=0"),
        ({"map.x": 3, "map.y": 4}, "q=&map.x=3&map.y=4"),
    ],
)
def test_an_image_button_can_be_left_out_or_clicked_at_a_point(data, expected):
    controls = "<input name=q><input type=image name=find><input type=image name=map>"
    assert sent(controls, data) == expected


def test_a_value_for_a_field_does_not_press_the_button_that_shares_its_name():
    response = page("""<form action=/save><input type=hidden name=do><button></button>
        <button name=do value=drop formaction=/drop>""")
    assert response.submit("form", {"do": "copy"}).url == "https://books.example/save?do=copy"


def test_given_values_are_not_cleaned():
    assert sent("<input type=date name=day>", {"day": "today"}) == "day=today"


def test_a_form_that_only_closes_a_dialog_is_not_sent_unasked():
    response = page("<form method=dialog><input type=password name=pw>")
    with pytest.raises(InvalidRequest, match="only closes a dialog"):
        response.submit("form", {"pw": "secret"})
    assert response.submit("form", {"pw": "secret"}, method="POST").body == b"pw=secret"


@pytest.mark.parametrize(
    ("html", "referer", "origin"),
    [
        ("<form action=http://books.example/>", "", "null"),
        ("<form rel='external NoReferrer'>", "", "null"),
        (
            "<meta name=referrer content=unsafe-url><form action=https://b.example/>",
            "https://books.example/",
            "https://books.example",
        ),
    ],
)
def test_a_form_never_tells_more_than_the_default_policy(html, referer, origin):
    headers = page(html).submit("form", method="POST").headers
    assert (headers["referer"], headers["origin"]) == (referer, origin)


def test_a_referer_that_is_given_wins():
    request = page("<form>").submit("form", headers={"referer": "https://b.example/x"})
    assert request.headers.get_list("referer") == ["https://b.example/x"]
