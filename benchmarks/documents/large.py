"""Crawls the first 1,000 pages of a PDF into sections, beside a chain of ordinary pages.

python -m benchmarks.documents.large MANUAL.pdf
"""

import io
import resource
import sys
import time
from itertools import pairwise

import pypdfium2

from chaser_trio import CrawlTrapper, Engine, Response
from chaser_trio.testing import FakePage, FakeWeb

SITE = "http://a.example"


def first_pages(path: str, count: int) -> bytes:
    """As a PDF of their own."""
    copy, data = pypdfium2.PdfDocument.new(), io.BytesIO()
    copy.import_pages(pypdfium2.PdfDocument(path), list(range(count)))
    copy.save(data)
    return data.getvalue()


def main() -> None:
    """Print the time, the converter's memory, and the longest wait between two pages."""
    pages = {
        f"{SITE}/{n}": FakePage(f"<a href={n + 1}>Next</a>", latency=0.05) for n in range(9999)
    }
    pages[f"{SITE}/manual.pdf"] = FakePage(
        first_pages(sys.argv[1], 1000), headers={"Content-Type": "application/pdf"}
    )
    times: list[float] = []
    sections: list[int] = []

    def note(response: Response) -> dict[str, str]:
        if not response.is_html:
            sections.append(len(response.sections(max_chars=2000)))
        times.append(time.monotonic())
        return {"url": response.url}

    trapper = CrawlTrapper(
        start_urls=[f"{SITE}/0", f"{SITE}/manual.pdf"],
        documents=True,
        parse_item=note,
        should_visit=lambda link: not sections,
    )
    Engine(transport=FakeWeb(pages), download_delay=0, trap_guards=False).run_sync(trapper)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{sections[0]:,} pieces in {times[-1] - times[0]:.0f} s; the converter took "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU and {usage.ru_maxrss / 1024:.0f} MiB; "
        f"{len(times) - 1} pages came, at most {max(b - a for a, b in pairwise(times)):.1f} s apart"
    )


if __name__ == "__main__":
    main()
