"""Prints the rows of local Iceberg tables, as PyIceberg or DuckDB reads them.

Usage: read_table.py pyiceberg|duckdb [--totals] METADATA_FILE...

The output is one token a line, for a caller that knows the schema. A table, struct, list or map
is its size and then its members. Text and bytes are hexadecimal, a float is the bits of a double,
and a date, time or timestamp is its count of units, so that nothing is rounded on the way.

With --totals, each column gives how many values it has, and their sum: of whole numbers, of the
lengths of texts, or of the seconds of timestamps.
"""

import struct
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def read_with_pyiceberg(metadata_file: str) -> pa.Table:
    from pyiceberg.table import StaticTable

    return StaticTable.from_metadata(metadata_file).scan().to_arrow()


def connect_duckdb() -> "DuckDBPyConnection":
    import duckdb

    # The extensions come from their Python packages: DuckDB must download nothing.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    for name in ("avro", "iceberg"):
        package = Path(str(files(f"duckdb_extension_{name}")))
        connection.load_extension(str(next(package.rglob(f"{name}.duckdb_extension"))))
    return connection


def read_with_duckdb(metadata_file: str) -> pa.Table:
    with connect_duckdb() as connection:
        query = connection.execute("SELECT * FROM iceberg_scan(?)", [metadata_file])
        return query.to_arrow_table()


def tokens(scalar: pa.Scalar) -> Iterator[object]:
    if not scalar.is_valid:
        yield "null"
    elif isinstance(scalar, pa.ExtensionScalar):
        yield from tokens(scalar.value)
    elif pa.types.is_nested(scalar.type):
        members = list(scalar.values() if pa.types.is_struct(scalar.type) else scalar.values)
        yield len(members)
        for member in members:
            yield from tokens(member)
    elif pa.types.is_temporal(scalar.type):
        yield scalar.value
    elif pa.types.is_floating(scalar.type):
        yield struct.unpack("q", struct.pack("d", scalar.as_py()))[0]
    else:
        value = scalar.as_py()
        if isinstance(value, str):
            value = value.encode()
        yield value.hex() if isinstance(value, bytes) else value


def totals(column: pa.ChunkedArray) -> tuple[int, int]:
    if pa.types.is_timestamp(column.type):
        column = pc.divide(column.cast(pa.int64()), 1_000_000)
    elif not pa.types.is_integer(column.type):
        column = pc.utf8_length(column)
    return len(column) - column.null_count, pc.sum(column).as_py()


def main(reader: str, *arguments: str) -> None:
    read = {"pyiceberg": read_with_pyiceberg, "duckdb": read_with_duckdb}[reader]
    for metadata_file in (argument for argument in arguments if argument != "--totals"):
        table = read(metadata_file.removeprefix("file:"))
        print(table.num_rows)
        if "--totals" in arguments:
            print(*(total for column in table.columns for total in totals(column)), sep="\n")
            continue
        for row in zip(*table.columns, strict=True):
            print(len(row), *(token for value in row for token in tokens(value)), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
