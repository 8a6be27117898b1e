"""Draws the CPU ratios of a page of benchmarks as SVG. Usage: chart.py PAGE."""

import math
import re
import sys
from pathlib import Path

# Under each heading, the end of a job's name and its title.
SECTIONS = {
    "Whole pipelines from Kafka, against the official connectors": {
        "kafka-json": "JSON",
        "kafka-avro": "Avro",
        "kafka-debezium": "Debezium",
        "kafka-keyed": "Keyed JSON",
    },
    "Against Comet in Spark, and Paimon in Flink": {
        "comet-select": "Selective read",
        "comet-aggregate": "Aggregate every column",
        "comet-from-parquet": "Write from Parquet",
        "comet-partitioned-copy": "Partitioned copy",
        "paimon-upsert": "Upsert",
    },
    "Sinks and sources alone, against the official connectors": {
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
    },
}
COLOURS = {"flink": "#c40", "spark": "#06c", "command": "#282"}
PEERS = {"comet": "spark", "paimon": "flink"}
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16]
LEFT, TOP, DOUBLING, BAR = 190, 60, 90, 14

# A job, its ratio in bold, and perhaps in italics its ratio with one word changed.
ROW = re.compile(r"^\| `([a-z-]+)` \|[^|]+\| \*\*([\d.]+)\*\* \|(?: \*([\d.]+)\*)?", re.MULTILINE)


def x(ratio: float) -> int:
    """The scale is logarithmic, so that a loss is as long as the same gain."""
    return round(LEFT + DOUBLING * math.log2(ratio / TICKS[0]))


def bar(ratio: str, engine: str, top: int, note: str) -> str:
    """A bar with a note is paler."""
    start, end = sorted([x(1), x(float(ratio))])
    return (
        f"<rect x='{start}' y='{top}' width='{end - start}' height='{BAR - 2}' "
        f"fill='{COLOURS[engine]}' opacity='{0.4 if note else 1}'/>"
        f"<text x='{end + 5}' y='{top + 11}'>{ratio}{note}</text>"
    )


def bars(job: str, ratios: dict[str, tuple[str, str]]) -> list[tuple[str, str, str]]:
    """The ratio, the engine and the note of each bar of a job."""
    peer = job.split("-")[0]
    names = {PEERS[peer]: job} if peer in PEERS else {it: f"{it}-{job}" for it in COLOURS}
    note = " with Comet loaded" if peer in PEERS else " with one word changed"
    found = [
        (ratio, engine, text)
        for engine, name in names.items()
        for ratio, text in zip(ratios.get(name, ("", "")), ("", note), strict=True)
        if ratio
    ]
    if not found:
        sys.exit(f"The page has no ratio for {job}")
    return found


def draw(ratios: dict[str, tuple[str, str]]) -> str:
    rows, top = [], TOP
    for heading, jobs in SECTIONS.items():
        rows.append(
            f"<rect y='{top - 8}' width='100%' height='22' fill='#eee'/>"
            f"<text x='10' y='{top + 7}' font-weight='bold'>{heading}</text>"
        )
        top += 24
        for job, title in jobs.items():
            found = bars(job, ratios)
            middle = top + BAR * len(found) // 2 + 3
            rows.append(f"<text x='{LEFT - 10}' y='{middle}' text-anchor='end'>{title}</text>")
            for ratio, engine, note in found:
                rows.append(bar(ratio, engine, top, note))
                top += BAR
            top += 10
        top += 8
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
            "<text x='10' y='28' font-weight='bold'>"
            f"CPU time, the rival's over Frazil's. Below 1 is a loss.{legend}</text>",
            *grid,
            *rows,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    page = Path(sys.argv[1]).read_text(encoding="utf-8")
    print(draw({job: (ratio, one_word) for job, ratio, one_word in ROW.findall(page)}))
