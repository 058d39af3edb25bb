"""What `status` and `search` say of named crawls."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from chaser_trio import urls
from chaser_trio.errors import StateError
from chaser_trio.mcp.folder import CrawlFolder, Plan
from chaser_trio.mcp.index import Hit
from chaser_trio.mcp.replies import LIST_BYTES, BadCall, fitting, shortened
from chaser_trio.mcp.web import advice
from chaser_trio.passes.rules import CHANGED, DOUBTFUL, GONE, NEW, Pass
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.state.reader import open_reader
from chaser_trio.stats import changes_in_words, counted

LISTED = 25  # failures or changes in one reply
_REASONS = 30


async def status_of_all(data: Path, start: int) -> str:
    """A line for each crawl."""

    def lines() -> str:
        if not (folders := CrawlFolder.all_in(data)):
            return "There are no crawls yet. Call crawl with a url and a name."
        shown = fitting(map(_line, folders[start:]))
        more = _more(len(folders), start + len(shown), "crawl")
        return "\n".join([*shown, *more, "Call status with a name for more, or search to use one."])

    return await off_loop(lines)


async def status_of(folder: CrawlFolder, start: int) -> str:
    """Its counts, and its failures and changes from `start` on."""
    word, plan = await off_loop(_standing, folder)
    sections = await off_loop(folder.index.count)
    lines = [f"{folder.name}: {word}", f"URL: {urls.without_password(plan.url)}"]
    lines += [f"Error: {plan.error}"] if plan.error else []
    lines.append(f"Sections to search: {sections:,}")
    latest = None if plan.error else await off_loop(folder.latest_pass)
    if latest and latest.number >= plan.pass_number:
        lines += await _outcomes(folder, plan, latest, start)
        lines += await off_loop(_changes, folder, latest, start)
    if plan.empty_shells:
        lines.append(
            f"Scripts fill {counted(plan.empty_shells, 'page')}, and were not run. The user can "
            "start this server with CHASER_RENDER=auto."
        )
    steps = {
        "running": "Call status again in a while. You can call search meanwhile.",
        "interrupted": "Call crawl with this name to carry on.",
        "failed": "Call crawl with this name to try again, or with another to start afresh.",
        "finished": "Call search to use it, or crawl with this name to refresh it."
        if sections
        else "No text came. Call read on the URL to see why, or crawl with another.",
    }
    return "\n".join([*lines, steps[word]])


def search_results(folder: CrawlFolder, query: str, limit: int) -> str:
    """It blocks."""
    if not query.strip():
        raise BadCall("The query is empty. Give a question, or a few words.")
    word, _ = _standing(folder)
    hits = folder.index.search(query, limit)
    shown = fitting(_hit(number, hit) for number, hit in enumerate(hits, 1))
    if hits:
        notes = ["For the text around a result, call read with its URL."]
    else:
        count = counted(folder.index.count(), "section")
        notes = [f"Nothing matches among {count}. Try other words, or call status for its gaps."]
    if left := hits[len(shown) :]:
        places = " ".join(shortened(each.url, 300) for each in left)
        notes.append(f"There was no room for {counted(len(left), 'result')}, at: {places}")
    if word != "finished":
        notes.append(f"The crawl's status is {word}, so some pages may be missing or out of date.")
    return "\n\n".join([*shown, f"---\n{' '.join(notes)}"])


def _hit(number: int, hit: Hit) -> str:
    head = f"Result {number}: {shortened(hit.url, 2_000)}\nHeadings: {_trail(hit.headings)}"
    return f"{head}\n\n{hit.markdown}"


def _trail(headings: Sequence[str]) -> str:
    return shortened(" > ".join(headings), 300) or "none"


def _standing(folder: CrawlFolder) -> tuple[str, Plan]:
    is_locked = folder.is_locked()  # first, since a crawl lets go only after its last plan
    if not (plan := folder.plan()):
        raise BadCall(f"The crawl {folder.name!r} has been removed. Call crawl to make it again.")
    if is_locked:
        return "running", plan
    return "failed" if plan.error else "finished" if plan.ended else "interrupted", plan


def _line(folder: CrawlFolder) -> str:
    try:
        word, plan = _standing(folder)
        sections = counted(folder.index.count(), "section")
    except StateError as error:
        return f"{folder.name}: failed, {error}"
    when = f" at {plan.ended}" if word == "finished" else ""
    return f"{folder.name}: {word}{when}, {sections}, {urls.without_password(plan.url)}"


async def _outcomes(folder: CrawlFolder, plan: Plan, latest: Pass, start: int) -> list[str]:
    async with open_reader(str(folder.state), None) as reader:
        outcomes = Counter((await reader.counts()).by_outcome)
        failures = (await reader.failures(start + LISTED))[start:]
    states: Counter[str] = Counter()
    for (state, _), count in outcomes.items():
        states[state] += count
    lines = [
        f"Pass {latest.number}{f', ended at {plan.ended}' if plan.ended else ''}: "
        f"{counted(states['done'], 'page')} read, {states['pending']:,} pending, "
        f"{states['failed']:,} failed, {states['skipped']:,} skipped (max_pages={plan.max_pages})"
    ]
    problems = [each for each in outcomes.most_common() if each[0][0] in ("failed", "skipped")]
    for (state, reason), count in problems[:_REASONS]:
        lines.append(f"- {count:,} {state} ({shortened(reason, 80)}). {advice(reason)}".rstrip())
    entries = (f"- {shortened(urls.without_password(f.url), 500)} ({f.reason})" for f in failures)
    if shown := fitting(entries, LIST_BYTES // 3):
        lines += ["Failures:", *shown, *_more(states["failed"], start + len(shown), "failure")]
    return lines


def _changes(folder: CrawlFolder, latest: Pass, start: int) -> list[str]:
    if latest.suspicion:
        return [
            f"This pass looks wrong, so search still gives the earlier text: {latest.suspicion}. "
            "Call read on a page. If the site has really changed so, call crawl with "
            "accept_changes=true."
        ]
    if latest.number == 1 or not latest.changes:
        return []
    shown = fitting(
        (
            f"- {each.change}: {shortened(each.url, 500)} ({_trail(each.headings)}) {each.excerpt}"
            for each in folder.index.changes(latest.number, start, LISTED)
        ),
        LIST_BYTES // 2,
    )
    total = sum(latest.changes[kind] for kind in (NEW, CHANGED, GONE))
    summary = f"Sections since the last pass: {changes_in_words(latest.changes)}"
    if latest.changes.get(DOUBTFUL):
        summary += ". Search gives their earlier text, until the next pass finds the same."
    return [summary, *shown, *_more(total, start + len(shown), "change")]


def _more(total: int, end: int, noun: str) -> list[str]:
    left = counted(total - end, f"more {noun}")
    return [f"{left}: repeat this call with start={end}."] if end < total else []
