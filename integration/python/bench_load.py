"""Loads TPC-H lineitem from Parquet and CSV with `frazil load`, PyIceberg and DuckDB.

A Markdown report goes to standard output, and progress to standard error. A load that fails or
writes the wrong rows fails the script; a missed target does not.
"""

import argparse
import math
import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import ParamSpec, TypeVar

# Libraries are imported only in child processes: a child's peak memory starts at its parent's.

P = ParamSpec("P")
T = TypeVar("T")

CORES = len(os.sched_getaffinity(0))
MIB = 1 << 20
ROWS_PER_SCALE_FACTOR = 6_000_000
FLAT_GROWTH = 1.25
FORMATS = {"Parquet": "lineitem.parquet", "CSV": "lineitem.csv"}
TABLE = "db.lineitem"
DECIMAL = "decimal(15,2)"

# Iceberg's names for the types, which DuckDB knows too.
COLUMNS = {
    "l_orderkey": "long",
    "l_partkey": "long",
    "l_suppkey": "long",
    "l_linenumber": "int",
    "l_quantity": DECIMAL,
    "l_extendedprice": DECIMAL,
    "l_discount": DECIMAL,
    "l_tax": DECIMAL,
    "l_returnflag": "string",
    "l_linestatus": "string",
    "l_shipdate": "date",
    "l_commitdate": "date",
    "l_receiptdate": "date",
    "l_shipinstruct": "string",
    "l_shipmode": "string",
    "l_comment": "string",
}


class BenchError(Exception):
    """A load failed or wrote the wrong rows."""


@dataclass(frozen=True)
class Options:
    frazil: str
    frazil_args: list[str]
    loaders: list[str]
    rows: int
    scale_rows: int | None
    repeats: int
    level: int
    verify: bool
    keep: bool
    home: Path


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    peak_mib: float
    written_mib: float


@dataclass(frozen=True)
class Contents:
    rows: int
    types: list[str]
    sums: list[object]


def in_fresh_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def table_folder(warehouse: Path) -> Path:
    return warehouse.joinpath(*TABLE.split("."))


def written_mib(warehouse: Path) -> float:
    return sum(file.stat().st_size for file in warehouse.rglob("*.parquet")) / MIB


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def scan(source: Path) -> str:
    """DuckDB's table function for an input file."""
    if source.suffix == ".csv":
        return (
            f"read_csv({quoted(source)}, header = true, auto_detect = false, columns = {COLUMNS})"
        )
    return f"read_parquet({quoted(source)})"


class Clock:
    """Measures this process from now on."""

    def __init__(self) -> None:
        self.wall = time.perf_counter()
        self.cpu = time.process_time()

    def stop(self, warehouse: Path) -> Run:
        wall, cpu = time.perf_counter() - self.wall, time.process_time() - self.cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return Run(wall, cpu, peak / 1024, written_mib(warehouse))


def load_with_frazil(source: Path, warehouse: Path, options: Options) -> Run:
    command = [options.frazil, "--warehouse", str(warehouse), "load", TABLE, str(source)]
    command += ["-o", "compression-codec=zstd", "-o", f"compression-level={options.level}"]
    if source.suffix == ".csv":
        for name, kind in COLUMNS.items():
            if kind in ("int", DECIMAL):
                command += ["--type", f"{name}={kind}"]
    start = time.perf_counter()
    process = subprocess.Popen(command + options.frazil_args, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise BenchError(f"frazil exited with {process.returncode} on {source}")
    cpu = usage.ru_utime + usage.ru_stime
    return Run(wall, cpu, usage.ru_maxrss / 1024, written_mib(warehouse))


def load_with_pyiceberg(source: Path, warehouse: Path, options: Options) -> Run:
    import pyarrow as pa
    from pyarrow import csv, parquet
    from pyiceberg.catalog.memory import InMemoryCatalog

    types = {
        "long": pa.int64(),
        "int": pa.int32(),
        DECIMAL: pa.decimal128(15, 2),
        "date": pa.date32(),
        "string": pa.string(),
    }
    schema = pa.schema((name, types[kind]) for name, kind in COLUMNS.items())

    def append(rows: pa.Table, folder: Path) -> None:
        # PyIceberg writes a file on one thread, and cuts files by their size in memory. With its
        # default size, some cores would be idle.
        properties = {
            "write.target-file-size-bytes": str(math.ceil(rows.nbytes * 1.02 / CORES)),
            "write.parquet.compression-codec": "zstd",
            "write.parquet.compression-level": str(options.level),
        }
        catalog = InMemoryCatalog("bench", warehouse=str(folder))
        catalog.create_namespace(TABLE.split(".")[0])
        location = str(table_folder(folder))
        catalog.create_table(TABLE, schema, location, properties=properties).append(rows)

    # Much is imported on first use, which one row brings about before the clock starts.
    with tempfile.TemporaryDirectory() as folder:
        append(pa.Table.from_pylist([{}], schema), Path(folder))
        parquet.read_table(next(Path(folder).rglob("*.parquet")))

    clock = Clock()
    if source.suffix == ".csv":
        rows = csv.read_csv(source, convert_options=csv.ConvertOptions(column_types=schema))
    else:
        rows = parquet.read_table(source)
    append(rows, warehouse)
    return clock.stop(warehouse)


def load_with_duckdb(source: Path, warehouse: Path, options: Options) -> Run:
    """Writes plain Parquet files, since `FORMAT iceberg` ignores the codec and uses Snappy."""
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(f"SET threads = {CORES}; SET preserve_insertion_order = false")
        connection.execute("SET enable_progress_bar = false")
        clock = Clock()
        connection.execute(
            f"COPY (FROM {scan(source)}) TO {quoted(warehouse)} (FORMAT parquet,"
            f" COMPRESSION zstd, COMPRESSION_LEVEL {options.level}, PER_THREAD_OUTPUT true)"
        )
        return clock.stop(warehouse)


LOADERS = {"frazil": load_with_frazil, "pyiceberg": load_with_pyiceberg, "duckdb": load_with_duckdb}


def generate(folder: Path, rows: int) -> None:
    from read_table import connect_duckdb

    unfinished = folder.with_suffix(".tmp")
    shutil.rmtree(unfinished, ignore_errors=True)
    generator = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
    scale = str(rows / ROWS_PER_SCALE_FACTOR)
    command = [str(generator), "csv", "--quiet", "-T", "lineitem", "-s", scale]
    subprocess.run([*command, "-o", str(unfinished)], check=True)
    # The generator's own Parquet has required columns, which a table made from CSV would not have.
    with connect_duckdb() as connection:
        target = quoted(unfinished / FORMATS["Parquet"])
        connection.execute(f"COPY (FROM {scan(unfinished / FORMATS['CSV'])}) TO {target}")
    unfinished.rename(folder)
    # Otherwise the disk would still be busy with these files during the first run.
    os.sync()


def read_contents(relation: str) -> Contents:
    """Sums each column of numbers, and a hash of each whole row."""
    from read_table import connect_duckdb

    sums = [f"sum({name})" for name, kind in COLUMNS.items() if kind not in ("date", "string")]
    sums.append(f"sum(hash({', '.join(COLUMNS)}))")
    with connect_duckdb() as connection:
        rows = connection.sql(f"FROM {relation}")
        [(count, *totals)] = rows.aggregate(", ".join(["count(*)", *sums])).fetchall()
        return Contents(count, [str(kind) for kind in rows.types], totals)


def verify(loader: str, warehouse: Path, expected: Contents) -> None:
    from read_table import connect_duckdb

    files = quoted(warehouse / "**" / "*.parquet")
    metadata = table_folder(warehouse) / "metadata"
    if loader == "frazil":
        relation = f"iceberg_scan({quoted(metadata.parent)})"
    elif loader == "pyiceberg":
        relation = f"iceberg_scan({quoted(max(metadata.glob('*.metadata.json')))})"
    else:
        relation = f"read_parquet({files})"
    found = read_contents(relation)
    if found != expected:
        raise BenchError(f"{warehouse} should hold {expected}, but holds {found}")
    with connect_duckdb() as connection:
        codecs = connection.sql(f"SELECT DISTINCT compression FROM parquet_metadata({files})")
        if (names := codecs.fetchall()) != [("ZSTD",)]:
            raise BenchError(f"{warehouse} should use only zstd, but uses {names}")


def preload(source: Path) -> None:
    """Reads a file, so that the operating system has it in memory."""
    with source.open("rb") as file:
        while file.read(MIB):
            pass


def measure(
    rows: int, loaders: Sequence[str], options: Options, scratch: Path
) -> tuple[int, dict[tuple[str, str], list[Run]]]:
    """Returns the exact number of rows, and the runs of each input format and loader."""
    inputs = options.home / "rows" / f"load-lineitem-{rows}-v1"
    if not inputs.exists():
        print(f"  load: generating about {rows:,} rows", file=sys.stderr)
        in_fresh_process(generate, inputs, rows)
    expected = in_fresh_process(read_contents, scan(inputs / FORMATS["Parquet"]))
    runs: dict[tuple[str, str], list[Run]] = {}
    for form, file in FORMATS.items():
        for repeat in range(options.repeats):
            for loader in loaders:
                warehouse = Path(tempfile.mkdtemp(prefix=f"{loader}-{form}-{rows}-", dir=scratch))
                preload(inputs / file)
                run = in_fresh_process(LOADERS[loader], inputs / file, warehouse, options)
                print(f"  load: {loader}, {form}, {rows:,} rows: {run.wall:.2f} s", file=sys.stderr)
                if options.verify and repeat == 0:
                    in_fresh_process(verify, loader, warehouse, expected)
                if not options.keep:
                    shutil.rmtree(warehouse)
                runs.setdefault((form, loader), []).append(run)
    return expected.rows, runs


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def print_heading(caption: str, *headings: str) -> None:
    figures = ("Wall, s", "Wall range, s", "CPU, s", "Peak resident, MiB", "Written, MiB")
    print(caption, end="\n\n")
    print_row(*headings, *figures)
    print("|---" * (len(headings) + len(figures)) + "|")


def medians(runs: Sequence[Run]) -> list[str]:
    walls = [run.wall for run in runs]
    return [
        f"{median(walls):.2f}",
        f"{min(walls):.2f} to {max(walls):.2f}",
        f"{median(run.cpu for run in runs):.2f}",
        f"{median(run.peak_mib for run in runs):,.0f}",
        f"{median(run.written_mib for run in runs):,.1f}",
    ]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def compare(options: Options, scratch: Path) -> None:
    rows, runs = measure(options.rows, options.loaders, options, scratch)
    print_heading(
        f"Loading {rows:,} rows of `lineitem` on {CORES} cores, with zstd level {options.level}."
        " Python's start-up and imports are not timed. DuckDB writes plain Parquet files, a lower"
        " bound for a table.",
        "Input",
        "Loader",
    )
    for key, its_runs in runs.items():
        print_row(*key, *medians(its_runs))
    rivals = [loader for loader in options.loaders if loader != "frazil"]
    if rivals and "frazil" in options.loaders:
        print("\nWall time of the faster rival over Frazil's, which should be at least 1:\n")
        wall = {key: median(run.wall for run in its_runs) for key, its_runs in runs.items()}
        for form in FORMATS:
            ratio = min(wall[form, rival] for rival in rivals) / wall[form, "frazil"]
            print(f"- {form}: {ratio:.2f}, {verdict(ratio >= 1)}")


def scale(rows: int, options: Options, scratch: Path) -> None:
    once = replace(options, repeats=1)
    sizes = [measure(size, ["frazil"], once, scratch) for size in (rows, 10 * rows)]
    print_heading("\n`frazil load` at one size and at ten times that:", "Input", "Rows")
    for form in FORMATS:
        for count, runs in sizes:
            print_row(form, f"{count:,}", *medians(runs[form, "frazil"]))
    print(f"\nThe larger load's peak over the smaller's, which should be at most {FLAT_GROWTH}:\n")
    for form in FORMATS:
        small, large = (median(run.peak_mib for run in runs[form, "frazil"]) for _, runs in sizes)
        print(f"- {form}: {large / small:.2f}, {verdict(large / small <= FLAT_GROWTH)}")


def count(text: str) -> int:
    unit = {"k": 1000, "m": 1_000_000}.get(text[-1:])
    value = int(text[:-1]) * unit if unit else int(text)
    if value < 0:
        raise ValueError(text)
    return value


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("frazil", help="the command to measure")
    add("--home", type=Path, required=True, help="a folder for cached inputs and for tables")
    add("--rows", type=count, default="8m", help="about this many rows; default 8m")
    add("--scale-rows", type=count, help="the smaller size; default --rows, 0 for none")
    add("--repeats", type=int, default=3, help="runs of each loader and input; default 3")
    add("--loaders", nargs="+", choices=LOADERS, default=list(LOADERS), help="default all")
    add("--level", type=int, default=3, help="every loader's zstd level; default 3")
    add("--frazil-arg", dest="frazil_args", action="append", default=[], help="may be repeated")
    add("--no-verify", dest="verify", action="store_false", help="do not read the tables back")
    add("--keep", action="store_true", help="keep the tables")
    options = Options(**vars(parser.parse_args()))
    if options.rows < 1000 or options.repeats < 1:
        parser.error("--rows must be at least 1000, and --repeats at least 1")
    if "frazil" in options.loaders and not shutil.which(options.frazil):
        parser.error(f"{options.frazil} is not a command")
    return options


def main() -> None:
    options = parse_options()
    runs = options.home.resolve() / "runs"
    runs.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="load-", dir=runs))
    scale_rows = options.rows if options.scale_rows is None else options.scale_rows
    try:
        compare(options, scratch)
        if scale_rows and "frazil" in options.loaders:
            scale(scale_rows, options, scratch)
    except BenchError as error:
        sys.exit(str(error))
    if options.keep:
        print(f"Tables: {scratch}", file=sys.stderr)
    else:
        scratch.rmdir()


if __name__ == "__main__":
    main()
