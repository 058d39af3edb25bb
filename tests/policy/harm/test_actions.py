"""Links that would change something, log out or lead into a site's machinery."""

import pytest

from chaser_trio import Response
from chaser_trio.policy.harm.actions import harm_of, marked_links
from chaser_trio.policy.harm.tool_pages import tool_of
from tests.support.sites import A

ACTIONS = """
    /wp-admin/comment.php?c=3&action=approvecomment&_wpnonce=1f2e3d4c5b
    /wp-admin/themes.php?stylesheet=oak&_wpnonce=1f2e3d4c5b  /wp-admin/post-new.php
    /course/view.php?id=2&hide=7&sesskey=AbCdEf1234  /doku.php?id=oak&sectok=0a1b2c
    /like?csrfToken=x  /index.php?option=com_users&0123456789abcdef0123456789abcdef=1
    /misc/style?t=1772712803,c56d409a00a1c2754109de468893b4f5
    /viewtopic.php?t=5&watch=topic&hash=0a1b2c3d  /node/5/flag?token=x&destination=/
    /?action=delete&id=5  /?action=trash  /?do=activate_plugin  /?task=article.unpublish
    /?add-to-cart=12  /cart.php?action=add&product_id=2  /cart/add/12  /?delete=5  /?remove_item=x
    /posts/5/delete  /posts/delete/5  /delete_post.php?id=5  /deleteUser.do  /comments/9/approve/
    /newsletter/unsubscribe  /vote?id=4&how=up  /orders/77/cancel  /beitrag/5/loeschen
    /index.php?route=account/address/delete&address_id=3  /#/notes/5/delete  /blog/5/delete
    /products/delete?id=5  /news/delete.php?id=5  /support/tickets/delete?ticket=5
    /doku.php?id=oak&do=edit  /oak?do=edit  /admin/pages/5/edit/?next=/  /snippets/ad/edit/5/
    /wishlists/s7nemo/add/4/  /alerts/cancel/3/?next=/  /users/follow/7  /partners/1/users/2/unlink/
    /wishlists/s7nemo/lines/2/move-to/k2/  /addresses/1/default_for_billing/  /cards/5/make-default
    /ann/oak/commit/ad75?style=split  /ann/oak/pulls/2/files?whitespace=ignore-all
"""
LOGOUTS = """
    /logout  /accounts/logout/  /?action=logoff  /index.php?task=user.logout  /customer-logout/
    /wiki/Special:UserLogout  /index.php?title=Special:UserLogout&returnto=Oak  /?mylogout=
    /abmelden  /users/sign_out  /SignOut.aspx  /d%C3%A9connexion  /wp-login.php?action=logout
    /support/logout
"""
PAGES = """
    /  /blog/how-to-delete-a-branch  /?action=view  /search?q=delete  /?s=logout  /tags/delete
    /blog/how-to-log-out-of-everything  /docs/api/delete  /wiki/Trash  /sql-delete.html
    /files/a.pdf?Expires=1&Signature=x&nonce=y  /get?download=7&_wpnonce=1  /a.zip?token=abc
    /products/trash-can-30l  /news/2026/vote-on-the-budget  /watch?v=5  /archive/2026/  /install
    /edit.php?post_status=trash  /deleted-scenes  /3/install  /catalogue  /?page=remove-a-stain
    /ann/0123456789abcdef0123/archive/main.zip  /blogoffice
    /tags/logout  /2026/edit-a-film  /docs/edit  /watch/5  /pin/77/  /block/840000  /users/add/
    /2026/05/move-to-berlin/  /shoes?style=splits  /2026/05/default-values-in-python
    /forum/5/Default.aspx  /img/5/default.jpg
"""


@pytest.mark.parametrize(
    ("path", "harm"),
    [
        (path, harm)
        for paths, harm in [(ACTIONS, "action"), (LOGOUTS, "logout"), (PAGES, None)]
        for path in paths.split()
    ],
)
def test_what_a_url_would_do(path, harm):
    assert harm_of(A + path) == harm


def test_a_manual_on_its_own_host_may_name_any_verb():
    assert harm_of("https://docs.a.example/desktop/uninstall/") is None
    assert harm_of("https://docs.a.example/pages/7/delete") == "action"


@pytest.mark.parametrize("host", ["docs", "help", "support"])
def test_a_manual_on_its_own_host_has_a_way_out(host):
    ways_out = ["logout", "accounts/logout/", "hc/en-us/signout?return_to=/"]
    assert {harm_of(f"https://{host}.a.example/{path}") for path in ways_out} == {"logout"}
    texts = ["auth/logout.html", "auth/configure-logout"]
    assert {harm_of(f"https://{host}.a.example/{path}") for path in texts} == {None}


@pytest.mark.parametrize(
    ("html", "harm"),
    [
        ('<a href=/x/5 onclick="return confirm(1)">Go</a>', "action"),
        ('<a href=/x/5 data-confirm="Sure?">Go</a>', "action"),
        ("<a href=/x/5 data-turbo-method=delete>Go</a>", "action"),
        ("<a href=/x/5 hx-delete=/x/5>Go</a>", "action"),
        ("<a href=/x/5>Delete</a>", "action"),
        ("<a href=/x/5>Add to 'Later' wish list</a>", "action"),
        ("<a href=/x/5>Set as default shipping address</a>", "action"),
        ("<a href=/x/5>Mark as solved</a>", "action"),
        ("<a href=/x/5>Move to Berlin</a>", None),
        ("<a href=/x/5>Log out (ann)</a>", "logout"),
        ("<a href=/x/5 aria-label=Abmelden><svg></svg></a>", "logout"),
        ("<a href=/x/5>How to delete a branch</a>", None),
        ("<a href=/x/5 data-method=get>Go</a>", None),
        ("<a href=/x/5>Oak</a> <a href=/x/5 data-method=delete>Delete</a>", None),
    ],
)
def test_what_a_link_says_of_itself(html, harm):
    page = Response(url=f"{A}/", body=html.encode(), headers={"content-type": "text/html"})
    assert marked_links(page.links).get(f"{A}/x/5") == harm


@pytest.mark.parametrize(
    ("path", "tool"),
    [
        ("/oak/?replytocom=5", "replytocom"),
        ("/index.php?title=Oak&action=history", "history"),
        ("/index.php?title=Oak&oldid=13", "oldid"),
        ("/wiki/Special:MovePage/Oak", "movepage"),
        ("/doku.php?id=oak&do=revisions", "revisions"),
        ("/doku.php?id=oak&do=index", "do=index"),
        ("/shop?do=index", None),
        ("/wiki/Special:AllPages", None),
        ("/index.php?title=Oak", None),
        ("/offers/Special:price", None),
        ("/orders?action=history", None),
        ("/ann/oak/wiki/Home?action=_revision", "_revision"),
        ("/ann/oak/wiki/?action=_pages", None),
        (f"/ann/oak/src/commit/{'a1' * 20}/oak.py", "commit"),
        (f"/ann/oak/commit/{'a1' * 20}", None),
        (f"/ann/oak/commit/{'a1' * 20}?style=split&whitespace=show-all", "style"),
        ("/ann/oak/blame/branch/main/oak.py", "blame"),
        ("/ann/oak/src/branch/main/oak.py", None),
        ("/ann/oak/issues?type=all&state=open&sort=oldest", "sort"),
        ("/ann/oak/pulls?q=&sort=&state=closed&labels=3&milestone=0", "labels"),
        ("/ann/oak/issues?q=&type=all&sort=&state=closed&labels=&milestone=0", None),
        ("/ann/oak/issues?state=open&sort=latest&page=2", None),
        ("/magazine/issues?sort=year", None),
    ],
)
def test_tool_pages(path, tool):
    assert tool_of(A + path) == tool
