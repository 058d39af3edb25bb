"""A bar chart of pages per CPU second, on a ground of its own so that it reads on any page."""

from collections.abc import Iterator
from html import escape

from benchmarks.peers import CONTENDERS
from benchmarks.race import Figures
from benchmarks.results import RACES, Results, speed

_WIDTH, _LABELS, _LONGEST_BAR, _ROW, _MARGIN = 720, 200, 450, 24, 16
_STYLE = """
text { font: 14px system-ui, sans-serif; fill: #1f2328 }
.heading { font-weight: 600 } .ground { fill: #fff } .ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
"""


def svg(results: Results) -> str:
    shapes, top = [], _MARGIN
    for workload in (workload for workload in RACES if workload in results):
        runs = results[workload]["runs"]
        shapes += _panel(f"{RACES[workload]}: pages per CPU second", runs, top)
        top += (len(runs) + 1) * _ROW + _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" '
        f'viewBox="0 0 {_WIDTH} {top}" role="img">',
        f"<title>Pages per CPU second; more is better</title><style>{_STYLE}</style>",
        f'<rect class="ground" width="{_WIDTH}" height="{top}" rx="6"/>',
    ]
    return "\n".join([*lines, *shapes, "</svg>\n"])


def _panel(heading: str, runs: dict[str, list[Figures]], top: int) -> Iterator[str]:
    """Each panel has its own scale."""
    speeds = sorted(((speed(each), key) for key, each in runs.items()), reverse=True)
    yield f'<text class="heading" x="{_MARGIN}" y="{top + 14}">{escape(heading)}</text>'
    for row, (value, key) in enumerate(speeds, 1):
        contender, y = CONTENDERS[key], top + row * _ROW
        length, kind = (
            round(_LONGEST_BAR * value / speeds[0][0]),
            "ours" if contender.is_ours else "peer",
        )
        yield f'<text x="{_MARGIN}" y="{y + 14}">{escape(contender.name)}</text>'
        yield f'<rect class="{kind}" x="{_LABELS}" y="{y}" width="{length}" height="18" rx="2"/>'
        yield f'<text x="{_LABELS + length + 6}" y="{y + 14}">{value:,.0f}</text>'
