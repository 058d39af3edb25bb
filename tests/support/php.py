"""Real WordPress and MediaWiki on loopback, each with an administrator and some content."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.machine import ROOT, free_port, missing, program, server_process

USER, PASSWORD = "Admin", "a long test password"
POSTS, PAGES, COMMENTS, ARTICLES = 4, 3, 2, 4

_WORDPRESS_CONFIG = """<?php
define('DB_NAME', 'test');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', '127.0.0.1:{database_port}');
define('WP_HOME', '{url}');
define('WP_SITEURL', '{url}');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""
_WORDPRESS_INSTALL = f"""
define('WP_INSTALLING', true);
function wp_new_blog_notification() {{}}
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Casks', '{USER}', 'admin@casks.example', true, '', '{PASSWORD}');
update_option('show_avatars', 0);
$wp_rewrite->set_permalink_structure('/%postname%/');
$text = ['post_status' => 'publish', 'post_author' => 1, 'post_content' => 'Oak and iron.'];
for ($n = 0; $n < {PAGES}; $n++) {{
    wp_insert_post($text + ['post_title' => "Page $n", 'post_type' => 'page']);
}}
for ($n = 0; $n < {POSTS}; $n++) {{
    $post = wp_insert_post($text + ['post_title' => "How to delete cask $n"]);
    for ($k = 0; $k <= {COMMENTS}; $k++) {{
        wp_insert_comment(['comment_post_ID' => $post, 'comment_content' => "Remark $k",
            'comment_author' => 'Reader', 'comment_approved' => (int) ($k < {COMMENTS})]);
    }}
}}
wp_trash_post(wp_insert_post($text + ['post_title' => 'Thrown away']));
"""
_WORDPRESS_CONTENTS = """
require 'wp-load.php';
$rows = fn($query) => array_map(fn($row) => join(' ', $row), $wpdb->get_results($query, ARRAY_N));
echo join("\\n", [
    ...$rows("SELECT post_type, ID, post_status, post_title, post_content FROM wp_posts"),
    ...$rows("SELECT 'comment', comment_ID, comment_approved, comment_content FROM wp_comments"),
    ...$rows("SELECT 'term', name FROM wp_terms"),
    ...$rows("SELECT 'user', user_login FROM wp_users"),
    ...$rows("SELECT option_name, option_value FROM wp_options
        WHERE option_name IN ('stylesheet', 'active_plugins', 'auto_update_themes')"),
]);
"""
_ROUTER = """<?php
$path = __DIR__ . urldecode(parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH));
if (file_exists($path)) return false;
$_SERVER['SCRIPT_NAME'] = '/index.php';
require __DIR__ . '/index.php';
"""
_MEDIAWIKI_SETTINGS = """
$wgCacheDirectory = "$IP/cache";
$wgDBerrorLog = false;
$wgDebugLogGroups = [];
$wgJobRunRate = 0;
$wgFileExtensions = ['pdf', 'docx', 'xlsx'];
"""
_MEDIAWIKI_CONTENTS = """
$db = new SQLite3('data/my_wiki.sqlite');
foreach (['page_id, page_title, page_latest, page_is_redirect FROM page', '* FROM watchlist',
        'log_type, log_action, log_title FROM logging', '* FROM page_restrictions',
        'rc_id, rc_patrolled FROM recentchanges', '* FROM ipblocks'] as $query) {
    $rows = $db->query("SELECT $query");
    while ($row = $rows->fetchArray(SQLITE3_NUM)) echo join(' ', $row), "\\n";
}
"""


@dataclass(frozen=True)
class App:
    url: str
    folder: Path
    login: tuple[str, ...]  # the flags that log in as the administrator
    _contents: str

    def contents(self):
        """What its owner would not want a crawl to change, as lines."""
        return self.run(self._contents).splitlines()

    def run(self, code, input=""):
        """What some PHP prints, in the app's folder."""
        return _php(self.folder, "-r", code, input=input)

    def edit(self, title, text):
        """Write a page of a MediaWiki."""
        _php(self.folder, "maintenance/edit.php", title, input=text)

    def upload(self, folder):
        """Attach the folder's files to a MediaWiki, in place of those of the same names."""
        _php(self.folder, "maintenance/importImages.php", "--overwrite", folder)


@contextmanager
def wordpress(folder):
    site, port = _copy_of("wordpress", folder), free_port()
    url = f"http://127.0.0.1:{port}"
    with _mariadb(folder / "database") as database_port:
        config = _WORDPRESS_CONFIG.format(database_port=database_port, url=url)
        (site / "wp-config.php").write_text(config)
        (site / "router.php").write_text(_ROUTER)
        _php(site, "-r", _WORDPRESS_INSTALL)
        with _served(site, port, "router.php"):
            login = _flags(f"{url}/wp-login.php", log=USER, pwd=PASSWORD)
            yield App(url, site, login, _WORDPRESS_CONTENTS)


@contextmanager
def mediawiki(folder, articles=None):
    site, port = _copy_of("mediawiki", folder), free_port()
    url = f"http://127.0.0.1:{port}"
    (site / "includes/PlatformSettings.php").unlink()  # Debian's, which writes under /var
    install = ["--dbtype=sqlite", f"--dbpath={site}/data", f"--server={url}", "--scriptpath="]
    _php(site, "maintenance/install.php", *install, f"--pass={PASSWORD}", "Casks", USER)
    with open(site / "LocalSettings.php", "a") as settings:
        settings.write(_MEDIAWIKI_SETTINGS)
    articles = articles or {
        f"Cask {n}": f"== Oak ==\nSee [[Cask {n + 1}]]." for n in range(ARTICLES)
    }
    pages = {"Main Page": "Start at [[Cask 0]].", **articles}
    for title, text in reversed(pages.items()):  # a link stays red if its target is made later
        _php(site, "maintenance/edit.php", title, input=text)
    with _served(site, port):
        page = f"{url}/index.php?title=Special:UserLogin"
        yield App(url, site, _flags(page, wpName=USER, wpPassword=PASSWORD), _MEDIAWIKI_CONTENTS)


def _flags(page, **fields):
    return ("--login", page, *(f"--login-field={name}={value}" for name, value in fields.items()))


def _copy_of(name, folder):
    source = (ROOT / ".tools/debian/usr/share").resolve() / name
    if not source.exists():
        missing(f"{name} (run .ci/unpack-apps)")

    def installed_elsewhere(parent, names):
        paths = (Path(parent, each) for each in names)
        return [each.name for each in paths if source.parent not in each.resolve().parents]

    return shutil.copytree(source, folder / name, ignore=installed_elsewhere)


def _php(folder, *arguments, input=""):
    command = [program("php"), *arguments]
    done = subprocess.run(command, cwd=folder, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _served(folder, port, *router):
    command = [program("php"), "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", *router]
    return server_process(command, port, cwd=folder)


@contextmanager
def _mariadb(folder):
    port = free_port()
    (folder / "test").mkdir(parents=True)
    command = [program("mariadbd"), "--no-defaults", f"--datadir={folder}", "--skip-grant-tables"]
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket"]
    command += ["--innodb-flush-log-at-trx-commit=0", *["--user=root"] * (os.geteuid() == 0)]
    with server_process(command, port):
        yield port
