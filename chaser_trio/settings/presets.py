"""Values that override a project's own."""

from chaser_trio.settings.fields import SettingValues

# A project's state and budgets are for its crawls.
NOT_A_CRAWL = SettingValues(
    frontier_db=None,
    recrawl=False,
    retry_failed=False,
    accept_changes=False,
    max_pages=None,
    max_pages_per_host=None,
    max_items=None,
    min_items=None,
    max_seconds=None,
    max_failures=None,
    processes=1,
    stay_open=False,
)
