import pytest

from chaser_trio.alerts import outbox
from chaser_trio.alerts.destination import destinations
from chaser_trio.alerts.notice import Notice, change_in_words
from chaser_trio.errors import SettingsError
from tests.support.destinations import SECRET, mailbox, webhook

# Apprise imports it for PGP.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")


def changed(old, new):
    row = {"id": 7, "title": "Lamp", "text": new, "_change": "changed", "_previous": {"text": old}}
    return change_in_words(row, ["id"])


def notice(*examples):
    return Notice(kind="changes", subject="shop", counts={"changed": 9}, examples=examples)


def test_a_message_has_the_counts_and_old_and_new_values():
    told = notice(changed("6.75", None))
    assert told.title == "shop: 9 changed"
    assert told.body == "9 changed:\n- changed: Lamp (text: 6.75 → nothing)\nand 8 more"


def test_long_values_are_shown_where_they_differ():
    line = changed("word " * 99 + "is lit", "word " * 99 + "is not lit")
    assert len(line) < 120 and "is lit → " in line and "is not lit" in line


def test_text_from_the_web_mentions_nobody_and_adds_no_line():
    body = notice(changed("", "a\nb \x1b[0m @everyone <!channel> [x](y) a@b.example")).body
    assert len(body.splitlines()) == 3 and "a@b.example" in body
    assert not any(each in body for each in ("\x1b", "@everyone", "<!channel", "](y"))


def test_a_mail_shows_markup_as_text():
    with mailbox() as mail:
        for each in destinations([mail.address, f"{mail.address}&format=html"]):
            assert each.send(notice(changed("é", "<img src=x>"))) is None
    message, styled = mail.messages
    assert message.get_content_type() == "text/plain"
    html = styled.get_body(["html"]).get_content()
    assert message["Subject"] == "shop: 9 changed"
    assert "&lt;img" in html and "<img" not in html
    assert "é → <img src=x>" in message.get_body(["plain"]).get_content()


def test_a_wrong_address_is_refused_without_its_secret():
    with pytest.raises(SettingsError, match=r"nosuch \(destination 1\)") as raised:
        destinations([f"nosuch://{SECRET}"])
    assert SECRET not in str(raised.value)


def test_only_the_destination_that_failed_is_tried_again_and_the_outbox_is_bounded(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(outbox, "MOST_WAITING", 2)
    with webhook() as sound, webhook() as failing:
        box = outbox.Outbox(tmp_path, destinations([sound.address, failing.address]))
        for number in range(3):
            box.put(Notice(kind="failed", subject="shop", cause=str(number)))
        failing.status = 503
        assert [*map(box.deliver, box.destinations)] == [None, "it answered with HTTP 503"]
        failing.status = 200
        assert [*map(box.deliver, box.destinations)] == [None, None]
    for hook in (sound, failing):
        assert [each["message"] for each in hook.messages] == ["1", "2"]
    assert not [*tmp_path.iterdir()]
