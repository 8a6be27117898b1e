"""Prints the rows of local Iceberg tables, as PyIceberg, DuckDB or ClickHouse reads them.

Usage: read_table.py pyiceberg|duckdb|clickhouse [--totals] QUERY...

A query is a metadata file, and optionally a column, a comparison such as "<=" and a constant. The
parts are URL-encoded and joined by "&". A constant is text, and a binary one is hexadecimal.

The output is one token a line, for a caller that knows the schema. A table, struct, list or map
is its size and then its members. Text and bytes are hexadecimal, a float is the bits of a double,
and a date, time or timestamp is its count of units, so that nothing is rounded on the way.
A query that fails prints "The query" and the error instead. A line with a dot ends each query.

With --totals, each column gives how many values it has, and their sum: of whole numbers, of the
lengths of texts, or of the seconds of timestamps.
"""

import json
import struct
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote_plus

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from chdb.state.sqlitelike import Connection
    from duckdb import DuckDBPyConnection


def read_with_pyiceberg(metadata_file: str, *condition: str) -> pa.Table:
    from pyiceberg import expressions
    from pyiceberg.table import StaticTable
    from pyiceberg.types import BinaryType, FixedType

    table = StaticTable.from_metadata(metadata_file)
    if not condition:
        return table.scan().to_arrow()
    column, comparison, constant = condition
    is_bytes = isinstance(table.schema().find_type(column), BinaryType | FixedType)
    predicates: dict[str, Callable[..., expressions.BooleanExpression]] = {
        "=": expressions.EqualTo,
        "!=": expressions.NotEqualTo,
        "<": expressions.LessThan,
        "<=": expressions.LessThanOrEqual,
        ">": expressions.GreaterThan,
        ">=": expressions.GreaterThanOrEqual,
    }
    value = bytes.fromhex(constant) if is_bytes else constant
    return table.scan(predicates[comparison](column, value)).to_arrow()


def connect_duckdb() -> "DuckDBPyConnection":
    import duckdb

    # The extensions come from their Python packages: DuckDB must download nothing.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    for name in ("avro", "iceberg"):
        package = Path(str(files(f"duckdb_extension_{name}")))
        connection.load_extension(str(next(package.rglob(f"{name}.duckdb_extension"))))
    return connection


shared_duckdb = cache(connect_duckdb)


def read_with_duckdb(metadata_file: str, *condition: str) -> pa.Table:
    sql = "SELECT * FROM iceberg_scan(?)"
    parameters = [metadata_file]
    if condition:
        column, comparison, constant = condition
        columns = shared_duckdb().execute(f"DESCRIBE {sql}", parameters).fetchall()
        kind = next(kind for name, kind, *_ in columns if name == column)
        sql += f" WHERE {column} {comparison} "
        sql += "unhex(?)" if kind == "BLOB" else f"CAST(? AS {kind})"
        parameters.append(constant)
    return shared_duckdb().execute(sql, parameters).to_arrow_table()


@cache
def shared_clickhouse() -> "Connection":
    import chdb

    return chdb.connect()


def ask_clickhouse(sql: str, output_format: str) -> bytes:
    try:
        return bytes(shared_clickhouse().query(sql, output_format).bytes())
    except Exception:
        # A connection would put what the failed query has written before its next answer.
        shared_clickhouse().close()
        shared_clickhouse.cache_clear()
        raise


def read_with_clickhouse(metadata_file: str, *condition: str) -> pa.Table:
    metadata = Path(metadata_file)
    source = (
        f"icebergLocal('{metadata.parent.parent}/', "
        f"SETTINGS iceberg_metadata_file_path = 'metadata/{metadata.name}')"
    )
    sql = f"SELECT * FROM {source}"
    if condition:
        column, comparison, constant = condition
        columns = json.loads(ask_clickhouse(f"DESCRIBE {source}", "JSON"))["data"]
        kind = next(each["type"] for each in columns if each["name"] == column)
        # ClickHouse has one type for text and bytes.
        fields = json.loads(metadata.read_bytes())["schemas"][-1]["fields"]
        stored = next(each["type"] for each in fields if each["name"] == column)
        digits = constant if stored.startswith(("binary", "fixed")) else constant.encode().hex()
        sql += f" WHERE {column} {comparison} CAST(x'{digits}' AS {kind})"
    sql += " SETTINGS output_format_arrow_string_as_string = 0"
    return pa.ipc.open_file(ask_clickhouse(sql, "Arrow")).read_all()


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


def lines(table: pa.Table, only_totals: bool) -> Iterator[object]:
    yield table.num_rows
    if only_totals:
        for column in table.columns:
            yield from totals(column)
        return
    for row in zip(*table.columns, strict=True):
        yield len(row)
        for value in row:
            yield from tokens(value)


def main(reader: str, *arguments: str) -> None:
    read = {
        "pyiceberg": read_with_pyiceberg,
        "duckdb": read_with_duckdb,
        "clickhouse": read_with_clickhouse,
    }[reader]
    for query in (argument for argument in arguments if argument != "--totals"):
        metadata_file, *condition = map(unquote_plus, query.split("&"))
        try:
            table = read(metadata_file.removeprefix("file:"), *condition)
            print(*lines(table, "--totals" in arguments), sep="\n")
        except Exception:
            print(f"The query was {query}", traceback.format_exc(), sep="\n")
        print(".")


if __name__ == "__main__":
    main(*sys.argv[1:])
