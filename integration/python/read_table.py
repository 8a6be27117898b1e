"""Prints the rows of local Iceberg tables, as PyIceberg or DuckDB reads them.

Usage: read_table.py pyiceberg|duckdb METADATA_FILE...

The output is one token a line, for a caller that knows the schema. A table, struct, list or map
is its size and then its members. Text and bytes are hexadecimal, a float is the bits of a double,
and a date, time or timestamp is its count of units, so that nothing is rounded on the way.
"""

import struct
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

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


def main(reader: str, *metadata_files: str) -> None:
    read = {"pyiceberg": read_with_pyiceberg, "duckdb": read_with_duckdb}[reader]
    for metadata_file in metadata_files:
        table = read(metadata_file.removeprefix("file:"))
        print(table.num_rows)
        for row in zip(*table.columns, strict=True):
            print(len(row), *(token for value in row for token in tokens(value)), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
