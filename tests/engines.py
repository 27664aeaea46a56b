"""Running a query on an Arrow table in real SQL engines.

PostgreSQL runs if MLCORE_POSTGRES holds a connection string, and Spark if pyspark is installed and
MLCORE_SPARK is set.
"""

import os
import sqlite3

import duckdb
import numpy as np
import pytest
from mlcore.tree import export_sql

POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "bool": "boolean",
    "decimal128": "numeric",
    "date32": "date",
    "timestamp": "timestamptz",
    "duration": "interval",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def rows_of(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def in_duckdb(table, query):
    with duckdb.connect() as database:
        database.register("data", table)
        return database.execute(query).fetchall()


def in_sqlite(table, query):
    def stored(value):
        if hasattr(value, "total_seconds"):
            return value.total_seconds()
        return str(value) if hasattr(value, "isoformat") or hasattr(value, "quantize") else value

    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE data ({', '.join(map(quoted, table.column_names))})")
    insert = f"INSERT INTO data VALUES ({', '.join('?' * table.num_columns)})"
    database.executemany(insert, ([*map(stored, row)] for row in rows_of(table)))
    results = database.execute(query).fetchall()
    database.close()
    return results


def in_postgres(table, query):
    import psycopg

    types = (
        POSTGRES_TYPES.get(str(kind).split("[")[0].split("(")[0], "text")
        for kind in table.schema.types
    )
    columns = ", ".join(
        f"{quoted(name)} {kind}" for name, kind in zip(table.column_names, types, strict=True)
    )
    with psycopg.connect(
        os.environ["MLCORE_POSTGRES"], options="-c timezone=Asia/Tokyo"
    ) as database:
        database.execute(
            "CREATE COLLATION pg_temp.nocase"
            " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
        database.execute(f"CREATE TEMPORARY TABLE data ({columns})")
        with database.cursor().copy("COPY data FROM STDIN") as copy:
            for row in rows_of(table):
                copy.write_row(row)
        return database.execute(query).fetchall()


def in_spark(table, query):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.driver.host", "127.0.0.1")
    spark = (
        builder.config("spark.ui.enabled", False)
        .config("spark.sql.session.timeZone", "Asia/Tokyo")
        .getOrCreate()
    )
    spark.createDataFrame(table).createOrReplaceTempView("data")
    return spark.sql(query).collect()


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite, "postgres": in_postgres, "spark": in_spark}
AVAILABLE = [
    dialect
    for dialect in ENGINES
    if dialect in ("duckdb", "sqlite") or f"MLCORE_{dialect.upper()}" in os.environ
]
quiet_engines = pytest.mark.filterwarnings("ignore:::pyspark", "ignore::ResourceWarning")


def score_in(dialect, model, table, source="data", **options):
    """`source` is what the query reads, which may be a query on `data`."""
    query = f"SELECT {export_sql(model, dialect=dialect, **options)} FROM {source} ORDER BY place"
    table = table.append_column("place", [np.arange(len(table))])
    return [row[0] for row in ENGINES[dialect](table, query)]
