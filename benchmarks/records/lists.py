"""Scores `response.records()` and `response.next_page`.

python -m benchmarks.records.lists [--blind] [--misses]
"""

from collections.abc import Iterable
from statistics import mean

from benchmarks.records.sites import Case, Timer, arguments, cases, f1
from chaser_trio import urls


def score_entries(pages: Iterable[Case], *, misses: bool = False) -> str:
    """The mean of each page's F1 over the URLs of its entries."""
    timer, scores = Timer(), []
    for case in pages:
        records = timer.read(case, lambda response: response.records())
        found = {_plain(record["url"]) for record in records if record["url"]}
        wanted = set(map(_plain, case["records"]))
        scores.append(f1(len(found & wanted), len(found), len(wanted)))
        if misses and scores[-1] < 0.9:
            wrong, missing = sorted(found - wanted), sorted(wanted - found)
            print(
                case["url"], f"{scores[-1]:.2f}", len(wrong), wrong[:2], len(missing), missing[:2]
            )
    return f"entries: F1 {mean(scores):.3f} on {timer}"


def score_next_page(pages: Iterable[Case], *, misses: bool = False) -> str:
    """F1, where a wrong URL costs both precision and recall."""
    timer = Timer()
    right = given = wanted = 0
    for case in pages:
        url = timer.read(case, lambda response: response.next_page)
        is_right = url in set(map(_plain, case["next"]))
        right, given, wanted = right + is_right, given + bool(url), wanted + bool(case["next"])
        if misses and not is_right and (url or case["next"]):
            print(case["url"], url, case["next"])
    return f"next page: F1 {f1(right, given, wanted):.3f} ({right} of {wanted}) on {timer}"


def time_both(pages: Iterable[Case]) -> str:
    """On pages of every kind, since the labelled lists are longer than most."""
    entries, paging = Timer(), Timer()
    for case in pages:
        entries.read(case, lambda response: response.records())
        paging.read(case, lambda response: response.next_page)
    return f"mixed set: entries on {entries}; next page on {paging}"


def _plain(url: str) -> str:
    return urls.without_fragment(urls.parse(url).href) if url.startswith("http") else url


if __name__ == "__main__":
    args = arguments(__doc__)
    for name, score in (("lists", score_entries), ("next-page", score_next_page)):
        print(score(cases(args.data, f"records/{name}", blind=args.blind), misses=args.misses))
    print(time_both(cases(args.data, "main-content/mixed", blind=args.blind)))
