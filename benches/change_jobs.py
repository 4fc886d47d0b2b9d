"""Upserts, restores and clones of a global table, which are synced."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import casita
import data
from race import Race, Runner

ROWS, KEYS = 10_000_000, 10_000


def races(folder: Path) -> Iterator[Race]:
    rows, database = data.even(ROWS), duckdb.connect(folder / "sales.duckdb")
    database.from_arrow(rows).create("sales")
    database.execute("checkpoint")
    with casita.CAS(folder / "root", workers=4) as session:
        table = session.upload_frame(rows, casOut={"name": "sales", "promote": True, "copies": 0})
        recent = data.even(KEYS, ROWS - KEYS)
        scattered = recent.set_column(
            0, "id", pa.array(np.random.default_rng(0).choice(ROWS, KEYS, replace=False))
        )

        def upsert(source: pa.Table) -> Runner:
            return Runner(
                lambda: table.upsert(source, on="id"), lambda _: pc.sum(table.to_arrow()["price"]).as_py()
            )

        database.register("recent", recent)
        merge = (
            "merge into sales using recent using (id) when matched then update when not matched then insert"
        )
        peer = Runner(
            lambda: database.execute(merge),
            lambda _: database.sql("select sum(price) from sales").fetchall()[0][0],
        )
        yield Race("Upsert 10,000 recent keys", 1.0, {"casita": upsert(recent), "DuckDB": peer})
        share = (
            table.upsert(recent, on="id").performance.cache_peak_bytes
            / table.tableDetails().TableDetails.CacheBytes[0]
        )

        def dropped(made: casita.CASResults) -> float:
            total = pc.sum(made.casTable.to_arrow()["price"]).as_py()
            made.casTable.dropTable()
            return total

        copy = Runner(lambda: table.copyTable(casOut={"name": "copy", "promote": True, "copies": 0}), dropped)
        yield Race("Upsert 10,000 scattered keys", 1.0, {"casita": upsert(scattered), "copyTable": copy})

        table.alterTable(keepVersions=10)
        table.upsert(recent, on="id")
        before_last = itertools.count(int(table.versions().Version.iloc[-2]))
        yield Race(
            "Restore", None, {"casita": Runner(lambda: table.restore(version=next(before_last)).version)}
        )
        clone = Runner(lambda: table.retrieve("clone", target="twin", promote=True), dropped)
        yield Race("Clone", None, {"casita": clone})
        print(f"\nThe upsert of recent keys writes {share:.1%} of the table's bytes.")
