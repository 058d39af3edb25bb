"""Scores `response.article`: its author, its date, and which kinds of page it takes for one.

python -m benchmarks.records.articles [--blind] [--misses]
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from benchmarks.records.sites import Case, Timer, arguments, cases


def score(pages: Iterable[Case], bylines: Mapping[str, Case], *, misses: bool = False) -> str:
    """An article that is not recognised has the wrong author and date."""
    timer = Timer()
    shares: dict[str, list[bool]] = defaultdict(list)
    for case in pages:
        article = timer.read(case, lambda response: response.article)
        shares[f"taken for an article: {case['kind']}"].append(article is not None)
        label = bylines.get(case["id"], {})
        found = {
            "author": " ".join(article.authors) if article else "",
            "date": str(article.published)[:10] if article else "",
            "title": (article.title or "") if article else "",
        }
        if label.get("date"):  # many labels are the day of the last change, which the page shows
            days = (article.published, article.modified) if article else ()
            shares["date, published or modified"].append(
                label["date"] in {str(d)[:10] for d in days}
            )
        for name, value in found.items():
            if wanted := label.get(name):
                is_right = value == wanted[:10] if name == "date" else _alike(value, wanted)
                shares[name].append(is_right)
                if misses and not is_right:
                    print(case["id"], name, repr(value), repr(wanted))
    lines = (
        f"{k}: {sum(v) / len(v):.3f} ({sum(v)} of {len(v)})" for k, v in sorted(shares.items())
    )
    return "\n".join([*lines, str(timer)])


def _alike(first: str, second: str) -> bool:
    """Whether half of all their words are in both."""
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (first, second))
    return 2 * len(ours & theirs) >= len(ours | theirs)


if __name__ == "__main__":
    args = arguments(__doc__)
    labels = {case["id"]: case for case in cases(args.data, "records/bylines", blind=args.blind)}
    print(
        score(cases(args.data, "main-content/mixed", blind=args.blind), labels, misses=args.misses)
    )
