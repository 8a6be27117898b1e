"""Writes what `mapInArrow` and `mapInPandas` return, and checks it. Usage: FOLDER JAR."""

import sys
from collections.abc import Iterator
from typing import Any

from pyspark.sql import SparkSession

ROWS = 25_000

COLUMNS = [
    "id",
    "INT(id % 7) AS part",
    "IF(id % 3 = 0, NULL, CONCAT('é', id)) AS text",
    "BINARY(STRING(id)) AS bytes",
    "id % 2 = 0 AS flag",
    "FLOAT(id / 4) AS small",
    "id / 3 AS ratio",
    "CAST(id / 100 AS DECIMAL(9, 2)) AS price",
    "CAST(id AS DECIMAL(38, 20)) AS amount",
    "DATE_FROM_UNIX_DATE(INT(id)) AS day",
    "TIMESTAMP_MICROS(id) AS at",
    "CAST(TIMESTAMP_MICROS(id) AS TIMESTAMP_NTZ) AS local",
    "IF(id % 5 = 0, NULL, named_struct('a', id, 'b', ARRAY(STRING(id), NULL))) AS nested",
    "IF(id < 15000, MAP(), MAP(STRING(id), id)) AS entries",
]


def sliced(batches: Iterator[Any]) -> Iterator[Any]:
    """Gives the same rows in batches that start at an offset, or are empty."""
    for batch in batches:
        yield from (batch.slice(0, 3), batch.slice(3, 0), batch.slice(3))


def main(folder: str, jar: str) -> None:
    """Prints a line for each write."""
    settings = {
        "spark.jars": jar,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Kathmandu",
        "spark.sql.extensions": "dev.frazil.spark.FrazilSparkSessionExtensions",
        "spark.sql.catalog.lake": "dev.frazil.spark.FrazilCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": f"{folder}/lake",
    }
    spark = SparkSession.builder.master("local[2]").config(map=dict(settings)).getOrCreate()
    source = spark.range(ROWS).selectExpr(*COLUMNS)
    flat = source.select("id", "part", "text")
    frames = {
        "arrow": (source, source.mapInArrow(sliced, source.schema)),
        "pandas": (flat, flat.mapInPandas(lambda frames: frames, flat.schema)),
    }
    for name, (rows, mapped) in frames.items():
        mapped.createOrReplaceTempView(name)
        rows.limit(0).createOrReplaceTempView("nothing")
        columns = ", ".join(reversed(rows.columns))
        expected = rows.selectExpr(*reversed(rows.columns)).sort("id").collect()
        for step, partitioning in [("FrazilBatches", ""), ("FrazilPack", "PARTITIONED BY (part)")]:
            table = f"lake.db.{name}_{step}"
            spark.sql(f"CREATE TABLE {table} {partitioning} AS SELECT {columns} FROM nothing")
            insert = spark.sql(f"INSERT INTO {table} SELECT {columns} FROM {name}")
            plan = insert._jdf.queryExecution().executedPlan().toString().split("Initial Plan")[0]
            below = plan.split(step)[-1].splitlines()[1]
            is_same = spark.table(table).sort("id").collect() == expected
            print(f"{name}, {step}: from Python: {'MapIn' in below}, same rows: {is_same}")
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
