"""`to_csv` and its like, and `exportOptions`. Each file is read back by another program."""

import datetime as dt
import gzip
import json
import math
import os
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import casita
from support import by_id, sales

READERS = {
    "t.csv": lambda path: pyarrow.csv.read_csv(path),
    "t.csv.gz": lambda path: pa.table(duckdb.read_csv(str(path))),
    "t.csv.zst": lambda path: pyarrow.csv.read_csv(path),
    "t.tsv": lambda path: pa.table(pd.read_csv(path, sep="\t")),
    "t.txt": lambda path: pa.table(pd.read_csv(path, sep="\t")),
    "t.parquet": pq.read_table,
    "t.xlsx": lambda path: pa.table(pd.read_excel(path)),
    "t.json": lambda path: pa.Table.from_pylist(json.loads(path.read_text())),
    "t.jsonl": lambda path: pa.table(duckdb.read_json(str(path), format="newline_delimited")),
    "t.jsonl.gz": lambda path: pa.table(pd.read_json(path, lines=True, precise_float=True)),
}


@pytest.mark.parametrize("name", READERS)
def test_a_name_chooses_the_format(make_cas, src, name):
    session, rows = make_cas(workers=3, maxTableMem="32K", _serialise_tasks=True), sales(3000)
    session.upload_frame(rows).save(name=name, caslib="src")
    assert READERS[name](src / name).cast(rows.schema).equals(rows)
    assert session.upload_file(src / name).to_arrow().cast(rows.schema).equals(rows)


@pytest.mark.parametrize(
    ("method", "name"),
    [("to_csv", "t.csv.gz"), ("to_parquet", "t.parquet"), ("to_excel", "t.xlsx"), ("to_json", "t.json")],
)
def test_a_handle_is_written_as_it_reads_and_needs_no_caslib(cas, tmp_path, monkeypatch, method, name):
    monkeypatch.chdir(tmp_path)
    table = cas.upload_frame(sales(100))
    chosen = (
        table[table.qty > 4]
        .assign(twice=table.id * 2)
        .sort_values("id", ascending=False)[["twice", "region"]]
    )
    for handle in (table[table.id < 0], chosen):
        getattr(handle, method)(f"new/{name}")
    assert READERS[name](tmp_path / "new" / name).to_pydict() == chosen.to_arrow().to_pydict()
    with pytest.raises(casita.ConflictError, match="already exists"):
        getattr(table, method)(f"new/{name}", replace=False)
    assert os.listdir("new") == [name]


def test_many_rows_of_every_common_type_are_printed_as_arrow_does(cas, tmp_path):
    random = np.random.default_rng(0)
    ticks = random.integers(-(2**55), 2**57, 200_000) // 10 ** random.integers(0, 7, 200_000) * 1000 // 1000
    rows = pa.table(
        {
            "x": random.normal(size=200_000) * 10.0 ** random.integers(-30, 30, 200_000),
            "at": pa.array(ticks, pa.timestamp("us")),
        }
    )
    rows = rows.append_column("day", rows["at"].cast(pa.date32()))
    cas.upload_frame(rows).to_csv(tmp_path / "t.csv")
    assert pyarrow.csv.read_csv(
        tmp_path / "t.csv", convert_options=pyarrow.csv.ConvertOptions(column_types=rows.schema)
    ).equals(rows)


def test_export_options(cas, src):
    formats = [{"name": "x", "format": "DOLLAR10.2"}, {"name": "day", "format": "DATE9."}, "n"]
    table = cas.upload_frame({"x": [1250.5, None], "day": [0.0, 1.0], "n": [0.1, 1e-20]}, vars=formats)
    table.to_csv(src / "t.csv", formatted=True)
    assert (src / "t.csv").read_text() == 'x,day,n\n"$1,250.50",01JAN1960,0.1\n,02JAN1960,1e-20\n'
    table.to_csv(src / "t.txt", sep=".", putNames=False)
    assert (src / "t.txt").read_text() == '"1250.5".0."0.1"\n.1.1e-20\n'
    table.to_json(src / "t.json", lines=True)
    assert (src / "t.json").read_text().splitlines()[1] == '{"x":null,"day":"1960-01-02","n":1e-20}'
    assert (
        table.save(name="z", caslib="src", exportOptions={"fileType": "csv", "compression": "gzip"}).name
        == "z.csv.gz"
    )
    assert gzip.decompress((src / "z.csv.gz").read_bytes()).startswith(b"x,day,n\n")
    for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli"):
        table.to_parquet(src / "t.parquet", compression=codec)
        stated = pq.read_metadata(src / "t.parquet").row_group(0).column(0).compression
        assert (
            stated.startswith(codec.upper().replace("NONE", "UNCOMPRESSED"))
            and len(pq.read_table(src / "t.parquet")) == 2
        )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.parquet.gz", {}, "cannot be compressed"),
        ("t.csv.gz", {"compression": "zstd"}, "cannot be compressed"),
        ("t.csv", {"compression": "snappy"}, "cannot be compressed"),
        ("t.arrow", {"formatted": True}, "formatted"),
        ("t.csv", {"sheet": "a"}, "sheet"),
        ("t.xlsx", {"sheet": "a/b"}, "sheet"),
        ("t.xlsx", {"fileType": "csv"}, "no name for a csv"),
        ("t.xls", {}, "does not write"),
        ("t.xpt", {"version": 6}, "5 or 8"),
        ("h", {"partitionBy": "id", "fileType": "csv"}, "csv"),
        ("h", {"partitionBy": ["id", "x"]}, "leave one"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(cas, src, name, options, message):
    with pytest.raises(casita.ParameterError, match=message):
        cas.upload_frame({"id": [1], "x": [2]}).save(name=name, caslib="src", exportOptions=options)
    assert not list(src.iterdir())


def test_a_workbook_holds_text_as_text_and_no_value_changes(cas, tmp_path):
    columns = {
        "=name": ["=1+1", "+SUM(A1)", "http://a.example", "007"],
        "big": [2**53 + 1, 10**15 - 1, None, 0],
        "amount": [Decimal("516.06"), Decimal("12345678901234567.89"), None, None],
        "x": [math.inf, 0.5, None, None],
        "day": [dt.date(2024, 2, 29), dt.date(1899, 1, 1), None, None],
        "at": [dt.datetime(2024, 2, 29, 13, 5, 1)] * 4,
        "zoned": pa.array([0] * 4, pa.timestamp("s", "Asia/Tokyo")),
        "truth": [True, False, None, None],
    }
    cas.upload_frame(columns).to_excel(tmp_path / "t.xlsx", sheet="Q1")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")["Q1"]
    assert {cell.data_type for cell in sheet["A"]} == {"s"} and not any(cell.hyperlink for cell in sheet["A"])
    assert [[cell.value for cell in row] for row in sheet["A2:H3"]] == [
        [
            "=1+1",
            str(2**53 + 1),
            516.06,
            "inf",
            dt.datetime(2024, 2, 29),
            columns["at"][0],
            "1970-01-01T09:00:00+09:00",
            True,
        ],
        [
            "+SUM(A1)",
            10**15 - 1,
            "12345678901234567.89",
            0.5,
            "1899-01-01",
            columns["at"][0],
            "1970-01-01T09:00:00+09:00",
            False,
        ],
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": np.zeros(2**20)}, "1048575 rows"),
        ({"long": ["x" * 32_768]}, "'long'"),
        ({"list": [[1]]}, "'list' is nested"),
    ],
)
def test_a_table_that_excel_cannot_hold_leaves_the_old_file(cas, src, columns, message):
    (src / "t.xlsx").write_text("old")
    with pytest.raises(casita.DataError, match=message):
        cas.upload_frame(columns).to_excel(src / "t.xlsx")
    assert [file.read_text() for file in src.iterdir()] == ["old"]


def test_json_holds_nested_values_and_warns_of_infinity(cas, tmp_path):
    rows = [
        {'a"b': "\n\0é", "x": math.inf, "list": [{"k": 1}, {"k": None}], "d": Decimal("1.10"), "b": b"\1"}
    ]
    with pytest.warns(UserWarning, match="no infinity"):
        cas.upload_frame(pa.Table.from_pylist(rows)).to_json(tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_text()) == [rows[0] | {"x": None, "d": 1.1, "b": "01"}]


def test_a_hive_folder_is_read_by_duckdb_and_by_casita(make_cas, src):
    session, shops = make_cas(workers=3, maxTableMem="32K"), ["a/../b", "a", "a ", "", None, "é=%"]
    rows = pa.table(
        {"id": range(6000), "shop": shops * 1000, "day": [dt.date(2024, 3, 1 + at % 7) for at in range(6000)]}
    )
    rows = rows.filter(pa.array([shop != "a " or at < 100 for at, shop in enumerate(shops * 1000)]))
    table = session.upload_frame(rows)
    table.to_parquet(src / "h", partition_by=["shop", "day"])
    assert os.listdir(src) == ["h"] and pq.read_schema(next((src / "h").rglob("*.parquet"))).names == ["id"]
    theirs = duckdb.sql(
        "select id, shop, day from read_parquet(?) order by id", params=[f"{src}/h/*/*/*.parquet"]
    )
    assert pa.table(theirs).equals(rows) and by_id(session.upload_file(src / "h")).equals(rows)
    with pytest.raises(casita.ConflictError, match="replace=True"):
        table.to_parquet(src / "h", partition_by="day")
    table[table.id < 0].save(name="h", caslib="src", replace=True, exportOptions={"partitionBy": "day"})
    assert os.listdir(src) == ["h"] and session.CASTable("h/", "src").shape == (0, 3)
    (src / "h/notes.txt").write_text("mine")
    with pytest.raises(casita.ConflictError, match="never replaced.*notes.txt"):
        table.to_parquet(src / "h", partition_by="day", replace=True)


def test_a_failed_hive_folder_leaves_nothing(cas, src):
    for keys, message in [(["a", "x" * 300], "too long"), (np.arange(200_000), "more than 100000 folders")]:
        with pytest.raises(casita.CASError, match=message):
            cas.upload_frame({"k": keys, "x": keys}).to_parquet(src / "h", partition_by="k")
        assert not list(src.iterdir())


def test_a_path_that_is_no_ordinary_file_is_refused(cas, src):
    os.mkfifo(src / "pipe")
    for path in (src, src / "pipe", cas.root / "catalog.db"):
        with pytest.raises(casita.CASError):
            cas.upload_frame({"x": [1]}).to_csv(path)
    assert (src / "pipe").is_fifo() and cas.ping().severity == 0


def test_folders_patterns_and_new_formats_on_s3(cas, add_lib):
    add_lib(cas, "s3")
    rows = sales(300)
    for at in range(12):
        cas.upload_frame(rows[25 * at : 25 * at + 25]).save(
            name=f"h/k={at // 4}/{at:02}.jsonl.gz", caslib="lib"
        )
    out = {"name": "t", "replace": True}
    for path in ("h", "h/", "h/*/*.gz", "**/*.jsonl.gz"):
        assert (
            cas.loadTable(path, caslib="lib", casOut=out).casTable.to_arrow().drop_columns("k").equals(rows)
        )
    result = cas.loadTable("h", caslib="lib", casOut=out, where="k = 1")
    assert len(result.casTable) == 100 and "rules out 8 of the 12" in "".join(result.messages)
    cas.append(source={"name": "h/k=2/", "caslib": "lib"}, target="t")
    assert len(result.casTable) == 200
    for path in ("nothing", "h/*.csv"):
        with pytest.raises(casita.NotFoundError):
            cas.loadTable(path, caslib="lib", casOut=out)


def test_a_sentence_after_a_row_of_missing_values_is_no_footnote(cas, src):
    rows = {"a": ["x", None, "a long sentence of text here"], "b": [1, None, None]}
    cas.upload_frame(rows).to_csv(src / "t.csv")
    assert cas.upload_file(src / "t.csv").to_arrow().to_pydict() == rows
