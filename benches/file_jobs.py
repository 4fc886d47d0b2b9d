"""Folders, workbooks and JSON in; CSV and Parquet out."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.json
import pyarrow.parquet

import casita
import data
from race import Race, Runner
from table_jobs import OUT, in_duckdb, total

DAYS = 365


def races(folder: Path) -> Iterator[Race]:
    table, price = data.uneven(10_000_000), total("price")
    frame, database = pl.DataFrame(table), duckdb.connect()
    with casita.CAS(folder / "root", workers=4) as session:

        def upload(path: Path) -> Runner:
            return Runner(lambda: session.upload(path, casOut=OUT), price)

        for kind, name in [("csv", "CSV"), ("parquet", "Parquet")]:
            days, whole, step = folder / kind, folder / f"all.{kind}", -(-len(frame) // DAYS)
            days.mkdir()
            getattr(frame, f"write_{kind}")(whole)
            for day, rows in enumerate(frame.iter_slices(step)):
                getattr(rows, f"write_{kind}")(days / f"{day:03}.{kind}")
            yield Race(f"Load {DAYS} {name} files", 0.83, {"casita": upload(days), "one file": upload(whole)})

        book, lines = folder / "sales.xlsx", folder / "sales.jsonl"
        session.upload_frame(table[:200_000]).to_excel(book)
        peers = {"Polars": Runner(lambda: pl.read_excel(book), price)}
        yield Race("Load a workbook of 200,000 rows", 1.0, {"casita": upload(book), **peers})
        frame[:2_000_000].write_ndjson(lines)
        peers = {
            "Polars": Runner(lambda: pl.read_ndjson(lines), price),
            "pyarrow": Runner(lambda: pyarrow.json.read_json(lines), price),
            "DuckDB": in_duckdb(database, f"from read_json('{lines}')", "price"),
        }
        yield Race("Load 2 million JSON lines", 1.0, {"casita": upload(lines), **peers})
        yield from exports(session.upload_frame(table), frame, database, folder)


def exports(
    own: casita.CASTable, frame: pl.DataFrame, database: duckdb.DuckDBPyConnection, folder: Path
) -> Iterator[Race]:
    """casita syncs what it writes, so the peers' files are synced too."""
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    database.from_arrow(table).create("sales")

    def writing(name: str, write: Callable[[str], object]) -> Runner:
        path = folder / name

        def work() -> None:
            write(str(path))
            with path.open() as file:
                os.fsync(file.fileno())

        def answer(_) -> float:
            value = duckdb.sql(f"select sum(price) from '{path}'").fetchall()[0][0]
            path.unlink()
            return value

        return Runner(work, answer)

    writers = {
        "casita": own.to_csv,
        "Polars": frame.write_csv,
        "DuckDB": database.table("sales").write_csv,
    }
    yield Race("Write CSV", 1.0, {peer: writing("out.csv", write) for peer, write in writers.items()})
    writers = {
        "casita": own.to_parquet,
        "Polars": lambda path: frame.write_parquet(path, compression="snappy"),
        "pyarrow": lambda path: pyarrow.parquet.write_table(table, path),
        "DuckDB": database.table("sales").write_parquet,
    }
    yield Race("Write Parquet", 1.0, {peer: writing("out.parquet", write) for peer, write in writers.items()})
