"""Parquet, Arrow IPC and Arrow streams, and how a file's type is told."""

import gzip
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import casita

ROWS = 6000
BLOCK_BYTES = 64 << 10
TEXT = ["north", None, "", "é" * 40]


def repeated(values, kind=None):
    return pa.array(values * (ROWS // len(values)), kind)


STORED = pa.table(
    {
        "id": np.arange(ROWS),
        "x": repeated([1.5, None, -2.0]),
        "flag": repeated([True, None]),
        "day": repeated([date(2024, 1, 31), None]),
        "at": repeated([datetime(2024, 1, 31, 10)], pa.timestamp("us", "Europe/Oslo")),
        "money": repeated([Decimal("1.25")], pa.decimal128(12, 2)),
        "list": repeated([[1, None], None, []]),
        "pair": repeated([{"a": 1, "b": "x"}, None]),
        **{name: repeated(TEXT) for name in ["text", "large", "coded"]},
    }
)
WRITTEN = STORED.drop_columns(["large", "coded"])
WRITTEN = WRITTEN.append_column("large", repeated(TEXT, pa.large_string()))
WRITTEN = WRITTEN.append_column("coded", repeated(TEXT).dictionary_encode())


def write_ipc(new, path, rows, **options):
    with new(path, WRITTEN.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(WRITTEN, max_chunksize=rows)


WRITERS = {
    "parquet": lambda path: pq.write_table(WRITTEN, path),
    "parquet in small groups": lambda path: pq.write_table(
        WRITTEN, path, row_group_size=70, compression="zstd"
    ),
    "parquet by polars": lambda path: pl.from_arrow(WRITTEN).write_parquet(path, row_group_size=2500),
    "arrow file": lambda path: write_ipc(pa.ipc.new_file, path, ROWS),
    "arrow file in small batches": lambda path: write_ipc(pa.ipc.new_file, path, 70, compression="lz4"),
    "arrow stream": lambda path: write_ipc(pa.ipc.new_stream, path, 1000, compression="zstd"),
    "arrow file by polars": lambda path: pl.from_arrow(WRITTEN).write_ipc(path),
}


@pytest.fixture(params=WRITERS)
def written(request, tmp_path):
    """The name says nothing, so the content must tell the type."""
    WRITERS[request.param](tmp_path / "data.bin")
    return tmp_path / "data.bin"


def assert_blocks_are_near_the_size_asked(table):
    sizes = [block.to_arrow().nbytes for block in table.blocks()]
    assert max(sizes) <= 1.1 * BLOCK_BYTES
    assert sum(sizes) / len(sizes) >= BLOCK_BYTES / 4


def test_file_round_trip(make_cas, written):
    table = make_cas(maxTableMem=BLOCK_BYTES).upload_file(written)
    assert table.to_arrow().to_pydict() == STORED.to_pydict()
    assert {table.to_arrow()[name].type for name in ["text", "large", "coded"]} == {pa.string()}
    assert_blocks_are_near_the_size_asked(table)


def test_subset(cas, written):
    table = cas.upload_file(written, vars=["pair", "id"], where="x > 0").to_arrow()
    assert table.to_pydict() == STORED.filter(pc.field("x") > 0).select(["pair", "id"]).to_pydict()


def test_file_cut_short(cas, written):
    written.write_bytes(written.read_bytes()[:-100])
    with pytest.raises(casita.DataError, match=r"data\.bin.*cut short"):
        cas.upload(written)


def test_invalid_text_in_an_arrow_file(cas, tmp_path):
    pl.DataFrame({"t": ["needle"]}).write_ipc(tmp_path / "t.arrow")
    (tmp_path / "t.arrow").write_bytes((tmp_path / "t.arrow").read_bytes().replace(b"needle", b"nee\xffle"))
    with pytest.raises(casita.DataError, match="(?i)utf-?8"):
        cas.upload(tmp_path / "t.arrow")


def test_parquet_with_no_rows(cas, tmp_path):
    pq.write_table(WRITTEN.slice(0, 0), tmp_path / "t.parquet")
    assert cas.upload_file(tmp_path / "t.parquet").to_arrow().to_pydict() == STORED.slice(0, 0).to_pydict()


def test_row_group_of_many_blocks(make_cas, tmp_path):
    table = pa.table({"n": np.arange(100_000), "t": [f"value {n}" * (n % 3) or None for n in range(100_000)]})
    pq.write_table(table, tmp_path / "t.parquet")
    loaded = make_cas(maxTableMem=256 << 10).upload_file(tmp_path / "t.parquet")
    assert len(loaded.blocks()) > 5
    assert loaded.to_arrow().to_pydict() == table.to_pydict()


def test_spark_timestamps_do_not_wrap(cas, tmp_path):
    table = pa.table({"at": [datetime(9999, 12, 31), datetime(1, 1, 2)]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert cas.upload_file(tmp_path / "t.parquet").to_arrow().to_pydict() == table.to_pydict()


def test_long_repeated_text_from_duckdb_stays_within_blocks(make_cas, tmp_path):
    duckdb.sql("select repeat('x', 1000) as t from range(3000)").write_parquet(str(tmp_path / "t.parquet"))
    table = make_cas(maxTableMem=BLOCK_BYTES).upload_file(tmp_path / "t.parquet")
    assert table.to_arrow()["t"].to_pylist() == ["x" * 1000] * 3000
    assert_blocks_are_near_the_size_asked(table)


def test_sample_parquet_files_equal_pyarrow(cas, data_dir):
    paths = sorted(data_dir.glob("*/*.parquet"))
    assert paths
    for path in paths:
        table = cas.upload_file(path, casOut={"name": "t", "replace": True}).to_arrow()
        assert pl.from_arrow(table).equals(pl.from_arrow(pq.read_table(path)).fill_nan(None)), path.name


@pytest.mark.parametrize("rows", [7, ROWS])
def test_stream_is_merged_or_sliced(make_cas, rows):
    stream = pa.RecordBatchReader.from_batches(WRITTEN.schema, WRITTEN.to_batches(max_chunksize=rows))
    table = make_cas(maxTableMem=BLOCK_BYTES).upload(stream, casOut="t").casTable
    assert table.to_arrow().to_pydict() == STORED.to_pydict()
    assert_blocks_are_near_the_size_asked(table)


def test_text_beyond_the_reach_of_32_bit_offsets(cas):
    # The zeros before the text are never touched, so they take no memory.
    start = 3 << 30
    data = np.zeros(start + 5, np.uint8)
    data[start:] = list(b"abcde")
    offsets = pa.py_buffer(np.array([start, start + 2, start + 5]))
    text = pa.Array.from_buffers(pa.large_string(), 2, [None, offsets, pa.py_buffer(data)])
    assert cas.upload(pa.table({"t": text}), casOut="t").casTable.to_arrow()["t"].to_pylist() == ["ab", "cde"]


def test_width_label_and_format_survive_parquet(cas, tmp_path):
    field = pa.field("t", pa.string(), metadata={"char_width": "12", "label": "Town", "format": "$12."})
    pq.write_table(pa.table([["Oslo"]], pa.schema([field])), tmp_path / "t.parquet")
    info = cas.upload_file(tmp_path / "t.parquet").columnInfo()["ColumnInfo"].iloc[0]
    assert [info[key] for key in ["Type", "RawLength", "Label", "Format"]] == ["char", 12, "Town", "$"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("book.csv", b"PK\x03\x04rest", {}, "zip archive or a workbook"),
        ("book", b"anything", {"fileType": "excel"}, "no workbook"),
        ("survey.dta", b"anything", {}, "Stata"),
        ("page.csv", b"<!DOCTYPE html>", {}, "web page"),
        ("t.parquet", b"a,b\n1,2\n", {}, "cannot be read as Parquet"),
        ("t.csv", b"PAR1\x15\x04", {"fileType": "csv"}, "PARQUET"),
        ("t.gz", gzip.compress(gzip.compress(b"x\n1", mtime=0), mtime=0), {}, "twice"),
    ],
)
def test_other_files_are_refused_by_name(load, name, content, options, message):
    with pytest.raises(casita.DataError, match=message):
        load(content, name, **options)


def test_csv_that_starts_like_parquet(load):
    assert load("PAR1,PAR2\n1,2\n", "params.txt").values == {"PAR1": [1], "PAR2": [2]}
