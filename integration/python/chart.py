"""Draws the CPU ratios of a page of benchmarks as SVG. Usage: chart.py PAGE."""

import math
import re
import sys
from pathlib import Path

# Each is a job's name without its engine.
TITLES = {
    "append": "Append",
    "partitioned": "Append to 84 partitions",
    "wide": "Append 100 columns",
    "events": "Append nested events",
    "upsert": "Upsert",
    "scan": "Aggregate an append table",
    "scan-wide": "Aggregate 100 columns",
    "scan-events": "Aggregate nested events",
    "scan-upserts": "Aggregate an upsert table",
    "compact": "Compact an upsert table",
}
COLOURS = {"flink": "#c40", "spark": "#06c"}
TICKS = [0.5, 1, 2, 4, 8, 16]
LEFT, TOP, DOUBLING, BAR = 190, 50, 100, 14


def x(ratio: float) -> int:
    """The scale is logarithmic, so that a loss is as long as the same gain."""
    return round(LEFT + DOUBLING * math.log2(ratio / TICKS[0]))


def bar(ratio: float, engine: str, top: int) -> str:
    start, end = sorted([x(1), x(ratio)])
    return (
        f"<rect x='{start}' y='{top}' width='{end - start}' height='{BAR - 2}' "
        f"fill='{COLOURS[engine]}'/><text x='{end + 5}' y='{top + 11}'>{ratio}</text>"
    )


def draw(ratios: dict[str, float]) -> str:
    rows, top = [], TOP
    for job, title in TITLES.items():
        engines = [engine for engine in COLOURS if f"{engine}-{job}" in ratios]
        if not engines:
            sys.exit(f"The page has no ratio for {job}")
        middle = top + BAR * len(engines) // 2 + 3
        rows.append(f"<text x='{LEFT - 10}' y='{middle}' text-anchor='end'>{title}</text>")
        for engine in engines:
            rows.append(bar(ratios[f"{engine}-{job}"], engine, top))
            top += BAR
        top += 10
    grid = [
        f"<path d='M{x(tick)} {TOP - 8}V{top}' stroke='{'#000' if tick == 1 else '#ddd'}'/>"
        f"<text x='{x(tick)}' y='{top + 16}' text-anchor='middle'>{tick}</text>"
        for tick in TICKS
    ]
    legend = "".join(
        f"<tspan fill='{colour}' dx='12'>{engine.title()}</tspan>"
        for engine, colour in COLOURS.items()
    )
    return "\n".join(
        [
            f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {x(TICKS[-1]) + 40} {top + 30}' "
            "font-family='sans-serif' font-size='12'>",
            "<rect width='100%' height='100%' fill='white'/>",
            f"<text x='{LEFT}' y='24' font-weight='bold'>"
            f"CPU time, official over Frazil. Below 1 is a loss.{legend}</text>",
            *grid,
            *rows,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    page = Path(sys.argv[1]).read_text(encoding="utf-8")
    found = re.findall(r"^\| `([a-z-]+)` \|[^|]+\| \*\*([\d.]+)\*\*", page, re.MULTILINE)
    print(draw({job: float(ratio) for job, ratio in found}))
