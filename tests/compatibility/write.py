"""Writes a root and saved tables for later releases to open. Run it once for each new format version."""

import contextlib
import shutil
import sqlite3
import sys
from pathlib import Path

import pyarrow as pa

import casita

ROWS = pa.table(
    {
        "id": list(range(12)),
        "key": ["a", "b", "é", None] * 3,
        "price": [1.5, None, -2.0] * 4,
    }
)
LAYOUTS = {
    "spread": {"indexVars": ["id", "key"]},
    "partitioned": {"partition": "key", "orderBy": "price", "copies": 0},
    "repeated": {"repeat": True, "compress": True},
}
REPETITIVE = pa.table({"region": ["the far north", "the deep south", None] * 40})
PASSWORD = "version one"
SAVES = {
    "plain.arrow": {"caslib": "public"},
    "compressed.sashdat": {"caslib": "public", "compress": True},
    "encrypted.arrow": {"caslib": "public", "password": PASSWORD},
    "parts.arrow": {"caslib": "parts"},
}


def write(root):
    with casita.CAS(root, workers=2) as session:
        session.addCaslib(name="parts", dataSource="colocated", session=False, activeOnAdd=False)
        for name, layout in LAYOUTS.items():
            table = session.upload_frame(ROWS, casOut={"name": name, "promote": True, **layout})
            table.alterTable(
                columns=[
                    {"name": "key", "length": 4},
                    {"name": "price", "label": "Price", "format": "dollar8.2"},
                ]
            )
        session.view(name="cheap", tables={"name": "spread", "where": "price < 0"}, promote=True)
        for name, options in SAVES.items():
            session.save(table="partitioned", name=name, **options)
    tidy(root)


def write_dvr(root):
    with casita.CAS(root, workers=1) as session:
        session.upload(REPETITIVE, casOut={"name": "coded", "promote": True, "memoryFormat": "DVR"})
    tidy(root)


def write_versions(root):
    with casita.CAS(root, workers=1) as session:
        table = session.upload_frame(ROWS[:8], casOut={"name": "kept", "promote": True, "keepVersions": 2})
        table.append(ROWS[8:], batchId="rest")
        table.clone("twin", promote=True)
        session.sql("create view pairs {options promote=true} as select id from kept join twin using (id)")
    tidy(root)


def tidy(root):
    with contextlib.closing(sqlite3.connect(root / "catalog.db")) as catalog:
        # These say where, and on which start of which system, it was written.
        catalog.executescript("update root set settings = json_remove(settings, '$.location', '$.boot')")
        catalog.executescript("update changes set user = '', pid = 0")
        catalog.executescript("pragma journal_mode = delete; pragma page_size = 512; vacuum")
    for folder in ("sessions", "read"):
        shutil.rmtree(root / folder, ignore_errors=True)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
    write_dvr(Path(f"{sys.argv[1]}-dvr"))
    write_versions(Path(f"{sys.argv[1]}-versions"))
