"""The memory and CPU time in which a spool of a million rows is converted.

    python -m benchmarks.exports [FORMAT...]

Each format gets a process of its own, which runs the conversion that ends a crawl. Another reads
the result back into JSON Lines.
"""

import random
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from benchmarks.process import measure, scratch
from chaser_trio.pipeline.stores.export.rows import as_line

ROWS = 1_000_000
FORMATS = ["parquet", "xlsx", "json", "csv.gz", "jsonl.zst"]
EXPORT = [sys.executable, "-m", "chaser_trio", "export"]


def write_spool(path: Path) -> None:
    chance, start = random.Random(0), datetime(2024, 1, 1, tzinfo=UTC)
    with path.open("wb") as spool:
        for number in range(ROWS):
            row = {
                "url": f"https://shop.example/products/{number}",
                "title": chance.randbytes(40).hex(),
                "price": Decimal(chance.randrange(10**5)) / 100,
                "stock": chance.randrange(100),
                "seen": start + timedelta(seconds=number),
                "tags": ["new", f"shelf {number % 50}"],
            }
            spool.write(as_line(row))


def main(formats: list[str]) -> None:
    with scratch() as folder:
        write_spool(spool := folder / "rows.spool")
        print(f"{ROWS:,} rows, {spool.stat().st_size >> 20} MiB of spool\n")
        print("| Format | Peak MiB | CPU seconds | File MiB | Peak MiB to read |")
        print("| --- " * 5 + "|")
        for name in formats:
            target = folder / f"rows.{name}"
            used, size = (
                measure([*EXPORT, spool, "-o", target], folder),
                target.stat().st_size >> 20,
            )
            read = measure([*EXPORT, target, "-o", "back.jsonl", "--overwrite"], folder)
            figures = (used.peak_mib, used.cpu, size, read.peak_mib)
            print(f"| {name} |", *(f"{each:.0f} |" for each in figures), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or FORMATS)
