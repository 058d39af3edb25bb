"""The same content in each of WordPress's themes and MediaWiki's skins."""

import json
from dataclasses import dataclass

import httpx

from chaser_trio import Response, Template
from chaser_trio.extract.templates.mending import mends_for
from tests.support import php

_WORDS = ["oak", "iron", "salt", "moon", "river", "glass", "wolf", "amber", "north", "ember"]
POSTS = [
    {
        "title": f"The {_WORDS[n % 10]} and the {_WORDS[(n + 1 + n // 10) % 10]}",
        "author": ["Ann Lee", "Bob Ray", "Eve Fox"][n % 3],
        "category": ["Brewing", "Coopering", "Tasting", "Travel"][n % 4],
        "tags": sorted(_WORDS[(n * 3 + k) % 10] + "wood" for k in range(2 + n % 2)),
        "text": f"Cask {n} holds {_WORDS[n * 7 % 10]} water for {n + 2} years.",
        "date": f"March {n + 1}, 2024",
    }
    for n in range(20)
]
_ADD_POSTS = """
require 'wp-load.php';
require 'wp-admin/includes/taxonomy.php';
foreach (get_posts(['numberposts' => -1]) as $post) wp_delete_post($post->ID, true);
foreach (json_decode(file_get_contents('php://stdin'), true) as $n => $post) {
    $login = strtolower(strtok($post['author'], ' '));
    $author = username_exists($login) ?: wp_insert_user(
        ['user_login' => $login, 'user_pass' => 'x', 'display_name' => $post['author']]);
    wp_insert_post(['post_status' => 'publish', 'post_author' => $author, 'post_name' => "post-$n",
        'post_title' => $post['title'], 'post_content' => $post['text'],
        'tags_input' => $post['tags'], 'post_category' => [wp_create_category($post['category'])],
        'post_date' => date('Y-m-d 12:00:00', strtotime($post['date']))]);
}
"""


@dataclass(frozen=True)
class Designs:
    """One kind of page. The first half of the pages is mended on, and the rest is judged on."""

    pages: dict[str, list[Response]]  # by design
    values: dict[str, object]  # what the first page shows, in some designs at least

    def redesign(self, old, new, *, breaks_all=False):
        """The old template, its mends, and for each field: kept, mended, gone, missed or wrong.

        Many selectors outlive a redesign. With `breaks_all`, none does.
        """
        before, after = self.pages[old], self.pages[new]
        template = Template.learn(before[0], self._shown(before[0]))
        half = len(before) // 2
        known = [template.rows(page) for page in before]
        if breaks_all:
            stale = dict.fromkeys(template.fields, "blink")
            template = Template(stale, each=template.each and "marquee")
        mends = mends_for(zip(after[:half], known, strict=False), template)
        selectors = {mend.field: mend.selector for mend in mends}
        each = selectors.pop(None, template.each)
        mended = Template(template.fields | selectors, each=each)
        rows = [row for page in after[half:] for row in mended.rows(page)]
        expected, outcomes = [row for page in known[half:] for row in page], {}
        for field in template.fields:
            name = field.removesuffix("[]")
            is_right = [row[name] for row in rows] == [row[name] for row in expected]
            if field in selectors:
                outcomes[name] = "mended" if is_right else "wrong"
            elif is_right:
                outcomes[name] = "kept" if each == template.each else "mended"
            else:
                outcomes[name] = "missed" if field in self._shown(after[0]) else "gone"
        return template, mends, outcomes

    def _shown(self, page):
        def shows(value):
            return all(
                each in page.visible_text for each in ([value] if isinstance(value, str) else value)
            )

        return {name: value for name, value in self.values.items() if shows(value)}


def wordpress_themes(folder):
    """Its posts, and its list of posts."""
    posts, lists = {}, {}
    with php.wordpress(folder) as app:
        app.run(_ADD_POSTS, json.dumps(POSTS))
        for theme in sorted((app.folder / "wp-content/themes").glob("*/style.css")):
            name = theme.parent.name
            app.run(f"require 'wp-load.php'; switch_theme('{name}');")
            posts[name] = _get(f"{app.url}/post-{n}/" for n in range(len(POSTS)))
            lists[name] = _get([f"{app.url}/", f"{app.url}/page/2/"])
    newest = {name: POSTS[-1][name] for name in ("title", "text", "date")}
    return [Designs(posts, _named(POSTS[0])), Designs(lists, newest)]


def mediawiki_skins(folder):
    """Its articles."""
    articles = {
        post["title"]: f"{post['text']}\n== {post['author']} ==\n[[Category:{post['category']}]]"
        + "".join(f"\n* {tag}" for tag in post["tags"])
        for post in POSTS[:12]
    }
    with php.mediawiki(folder, articles) as app:
        pages = {
            skin: _get(f"{app.url}/index.php?title={title}&useskin={skin}" for title in articles)
            for skin in ("vector", "vector-2022", "monobook", "timeless", "minerva")
        }
    return [Designs(pages, _named(POSTS[0]))]


def _named(post):
    return {name + "[]" * isinstance(value, list): value for name, value in post.items()}


def _get(urls):
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        answers = [client.get(url).raise_for_status() for url in urls]
    return [Response(url=str(it.url), headers=dict(it.headers), body=it.content) for it in answers]
