"""Every type is uploaded, shown, saved and loaded with its values, by casita and by pyarrow."""

import datetime as dt
import math
import uuid
from decimal import Decimal
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import casita
import edge_values
from support import by_id, seeds

TEXTS = ["a", "é", "two\nlines", 'a "quote"', "a,b", " lead", "NA", "x" * 40]
BYTES = [b"ab", b"\xff\x00"]
SPANS = [dt.timedelta(0), dt.timedelta(days=-3, seconds=1), dt.timedelta(days=10_000)]
FLAT = edge_values.TYPES | {
    "s": (pa.string(), TEXTS),
    "large": (pa.large_string(), TEXTS),
    "view": (pa.string_view(), TEXTS),
    "coded": (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    "u16": edge_values.integers(pa.uint16()),
    "f16": (pa.float16(), [np.float16(0.5), np.float16(-3)]),
    "d7": (pa.decimal32(7, 2), [Decimal("0.07"), Decimal("-99999.99")]),
    "d15": (pa.decimal64(15, 0), [Decimal(4711), Decimal(10**15 - 1)]),
    "d50": (pa.decimal256(50, 3), [Decimal("0.001"), Decimal(10**46)]),
    "day64": (pa.date64(), [dt.date(1969, 12, 31), dt.date(9999, 12, 31)]),
    "nanos": (pa.timestamp("ns", "Asia/Kolkata"), [1, -1, 2**62 + 1]),
    "tms32": (pa.time32("ms"), [0, 86_399_999]),
    "tns64": (pa.time64("ns"), [0, 86_399_999_999_000]),
    "gap_s": (pa.duration("s"), SPANS),
    "gap_ns": (pa.duration("ns"), [1, -(2**62)]),
    "nothing": (pa.null(), [None]),
}
OTHERS = {
    "bytes": (pa.binary(), [b"", *BYTES]),
    "large_bytes": (pa.large_binary(), BYTES),
    "view_bytes": (pa.binary_view(), BYTES),
    "pair": (pa.binary(2), BYTES),
    "coded_number": (pa.dictionary(pa.int16(), pa.int64()), [2**62 + 1, 0]),
    "list": (pa.list_(pa.int64()), [[], [1, None], [2**63 - 1]]),
    "texts": (pa.large_list(pa.string_view()), [[], TEXTS]),
    "list_view": (pa.list_view(pa.float64()), [[], [1.5, None]]),
    "vector": (pa.list_(pa.float32(), 2), [[1.0, 2.0], [None, 0.5]]),
    "record": (pa.struct({"at": pa.timestamp("s"), "s": pa.large_string()}), [{"at": 0, "s": "a"}, {}]),
    "map": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1), ("b", None)]]),
    "uuid": (pa.uuid(), [uuid.UUID(int=7).bytes]),
}
# What each of these libraries cannot hold or convert itself.
NOT_IN_POLARS = {"f16", "d7", "d15", "d50", "day64", "list_view", "map", "uuid", "coded_number"}
NOT_IN_PYARROWS_CSV = {"f16", "d7", "d15", "d50", "day64", "view", "coded", "gap", "gap_s", "gap_ns"}


def values(column):
    """Equal for equal values, whatever their unit or width."""
    if pa.types.is_timestamp(column.type):
        scale = 1000 ** ["ns", "us", "ms", "s"].index(column.type.unit)
        return [ticks and ticks * scale for ticks in column.cast(pa.int64()).to_pylist()]
    return column.to_pylist()


def assert_same_values(found, expected, context):
    assert found.column_names == expected.column_names, context
    for name in expected.column_names:
        assert values(found[name]) == values(expected[name]), (context, name)


def in_order(rows):
    """pyarrow cannot sort a table that has views."""
    order = np.argsort(rows["id"].to_numpy())
    return pa.concat_tables([rows.slice(0, 0), *(rows.slice(at, 1) for at in order)])


def random_table(random, types):
    chosen = dict(random.sample(sorted(types.items()), 8))
    return edge_values.table(random, random.choice([0, 1, 7, 40]), chosen)


def uploaded(session, random, data):
    layout = random.choice([{}, {"repeat": True}, {"partition": ["id"]}, {"compress": True}])
    return session.upload_frame(data, casOut={"name": "t", "replace": True, **layout})


def test_every_type_uploads_and_shows(cas, mpp):
    for seed in seeds(40):
        random = Random(seed)
        rows, session = random_table(random, FLAT | OTHERS), random.choice([cas, mpp])
        frames = [rows, rows.to_pandas(types_mapper=pd.ArrowDtype)]
        frames += [] if NOT_IN_POLARS & set(rows.column_names) else [pl.from_arrow(rows)]
        for frame in frames:
            table = uploaded(session, random, frame)
            assert_same_values(in_order(table.to_arrow()), rows, (seed, type(frame)))
        assert_same_values(table.sort_values("id").to_arrow(), rows, seed)
        assert table.to_pandas().shape == rows.shape and "<table" in table._repr_html_(), seed


def test_an_empty_table_of_every_type_is_a_frame(cas):
    rows = edge_values.table(Random(0), 0, FLAT | OTHERS)
    assert cas.upload_frame(rows).to_pandas().shape == rows.shape


@pytest.mark.parametrize("name", ["t.arrow", "t.sashdat", "t.parquet"])
def test_typed_files_keep_every_value(cas, mpp, src, name):
    for seed in seeds(30):
        random = Random(seed)
        rows, session = random_table(random, FLAT | OTHERS), random.choice([cas, mpp])
        table = uploaded(session, random, rows)
        table.save(name=name, caslib="src", replace=True)
        loaded = session.loadTable(path=name, caslib="src", casOut={"name": "u", "replace": True}).casTable
        assert_same_values(in_order(loaded.to_arrow()), rows, seed)
        if name == "t.parquet":
            assert_same_values(in_order(pq.read_table(src / name)), rows, seed)
        else:
            assert loaded.to_arrow().schema.types == table.to_arrow().schema.types, seed


def test_csv_keeps_every_row_and_value(cas, mpp, src):
    for seed in seeds(40):
        random = Random(seed)
        rows, session = random_table(random, FLAT), random.choice([cas, mpp])
        rows = rows.select(rows.column_names[random.choice([0, 1, 1, 8]) :])
        table = session.upload_frame(rows, casOut={"name": "t", "replace": True})
        table.save(name="t.csv", caslib="src", replace=True)
        stored = table.to_arrow()

        loaded = session.loadTable(path="t.csv", caslib="src", casOut={"name": "u", "replace": True}).casTable
        assert loaded.shape == rows.shape, seed
        for name in set(rows.column_names) & {"i8", "i32", "u32", "i64", "f64", "g64", "d7", "d15"}:
            found, expected = (
                sorted(filter(None, own[name].to_pylist())) for own in (loaded.to_arrow(), rows)
            )
            if loaded.to_arrow()[name].type == pa.string():  # "inf" is a number only among numbers
                expected = [str(own) for own in expected if abs(own) == float("inf")]
            assert found == [float(own) if name == "d7" else own for own in expected], (seed, name)

        readable = stored.drop_columns([name for name in rows.column_names if name in NOT_IN_PYARROWS_CSV])
        conversion = pa.csv.ConvertOptions(
            column_types=readable.schema, null_values=[""], strings_can_be_null=True
        )
        parsing = pa.csv.ParseOptions(newlines_in_values=True)
        read = pa.csv.read_csv(src / "t.csv", parse_options=parsing, convert_options=conversion)
        assert_same_values(read.select(readable.column_names), readable, seed)


def test_whole_numbers_are_written_without_a_point(cas, src):
    cas.upload_frame({"x": [4711.0, 0.5, None, 1e22, -math.inf]}).save(name="t.csv", caslib="src")
    assert (src / "t.csv").read_text().splitlines() == ["x", "4711", "0.5", '""', "1e22", "-inf"]


def test_parquet_holds_seconds_as_timestamps(cas, src):
    cas.upload_frame(pa.table({"at": pa.array([86_400], pa.timestamp("s"))})).save(
        name="t.parquet", caslib="src"
    )
    assert pl.read_parquet(src / "t.parquet")["at"].to_list() == [dt.datetime(1970, 1, 2)]
    assert pq.ParquetFile(src / "t.parquet").schema.column(0).logical_type.type == "TIMESTAMP"


def test_what_a_format_cannot_hold_is_refused_by_column(cas, src):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
    for name, column in [("t.csv", pa.array([[1]])), ("t.parquet", union)]:
        with pytest.raises(casita.CASError, match="'odd'"):
            cas.upload_frame({"odd": column}).save(name=name, caslib="src")
    assert not list(src.iterdir())


def test_export_options_are_obeyed(cas, src):
    table = cas.upload_frame({"a": [1.5], "b": ["x;y"]})
    table.save(
        name="t.txt", caslib="src", exportOptions={"fileType": "csv", "delimiter": ";", "putNames": False}
    )
    assert (src / "t.txt").read_text() == '1.5;"x;y"\n'
    table.save(name="t", caslib="src", exportOptions="parquet", permission="private")
    assert pq.read_table(src / "t.parquet").to_pydict() == {"a": [1.5], "b": ["x;y"]}
    assert (src / "t.parquet").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "stored, asked", [([1, 2**40], pa.int32()), ([1.5], pa.int64()), ([2**53 + 1], pa.float64())]
)
def test_a_requested_schema_never_changes_a_value(cas, stored, asked):
    table, schema = cas.upload_frame({"x": stored}), pa.schema({"x": asked})
    with pytest.raises((casita.CASError, pa.ArrowException), match="'x'"):
        pa.RecordBatchReader.from_stream(table, schema).read_all()
    with pytest.raises(casita.CASError, match="'x'"):
        pa.record_batch(table.blocks()[0], schema=schema)


def test_a_requested_schema_that_fits_is_met(mpp):
    table, schema = mpp.upload_frame({"id": np.arange(100.0)}), pa.schema({"id": pa.int16()})
    assert by_id(pa.RecordBatchReader.from_stream(table, schema).read_all()) == pa.table(
        [range(100)], schema=schema
    )


def test_polars_types_that_arrow_lacks_are_refused_by_column(cas):
    for odd in (
        pl.Series([object()]),
        pl.Series([1], dtype=pl.Int128),
        pl.Series([[1]], dtype=pl.List(pl.Int128)),
    ):
        with pytest.raises(casita.DataError, match="'odd'"):
            cas.upload(pl.DataFrame({"fine": [1], "odd": odd}))
    assert cas.upload_frame(pl.Series("x", [1, None])).to_arrow().to_pydict() == {"x": [1, None]}
    assert cas.upload_frame(pl.DataFrame({"x": [[None], []]})).to_arrow()["x"].to_pylist() == [[None], []]


def test_a_note_says_that_an_index_went(cas):
    frame = pd.DataFrame({"x": [1, 2]})
    assert not any("index" in note for note in cas.upload(frame).messages)
    assert any("index" in note for note in cas.upload(frame.set_axis([1001, 1007])).messages)
