"""Appends of files and frames, columns that are added without a rewrite, and changes of type."""

import datetime as dt
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import casita
import edge_values
from support import LAYOUTS, by_id, cache_files, sales


def test_a_file_is_read_by_the_types_of_the_table(any_cas, tmp_path):
    types = {name: column for name, column in edge_values.TYPES.items() if name not in ("u64", "gap", "s")}
    rows = edge_values.table(random.Random(0), 60, types)
    table = any_cas.upload_frame(rows)
    table.to_csv(tmp_path / "t.csv")
    any_cas.append(source=tmp_path / "t.csv", target=table)
    assert table.to_arrow().equals(pa.concat_tables([rows, rows]))


def test_codes_dates_and_quiet_days_append(cas, src):
    columns = {"code": ["007"], "n": [1], "day": [dt.date(2024, 1, 1)], "sas": [0.0]}
    table = cas.upload_frame(columns, vars=["code", "n", "day", {"name": "sas", "format": "DDMMYY10."}])
    days = {
        "1.csv": "code,n,day,sas\n12,2,31/01/2024,02/01/1960\n",
        "2.csv": "sas,day,n,code\n",
        "3.csv": "code,n,day,sas\n1.50,,,5\n",
        "4.json": "[]",
        "5.jsonl": '{"CODE":5,"day":"2024-02-01"}\n',
    }
    for name, text in days.items():
        (src / name).write_text(text)
        cas.append(source={"name": name, "caslib": "src"}, target=table)
    assert table.to_arrow().to_pydict() == {
        "code": ["007", "12", "1.50", "5"],
        "n": [1, 2, None, None],
        "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 31), None, dt.date(2024, 2, 1)],
        "sas": [0, 1, 5, None],
    }
    for row, message in [
        ("a,1.5,,", "line 2: the value '1.5' of column 'n'"),
        ("a,1,01/02/2024,", "not a valid date.*informat"),
    ]:
        (src / "bad.csv").write_text(f"code,n,day,sas\n{row}\n")
        with pytest.raises(casita.DataError, match=message):
            cas.append(source=src / "bad.csv", target=table)


def test_a_frame_appends(cas):
    table = cas.upload_frame({"name": ["a"], "x": [1.0]}, casOut="t")
    cas.table.append(pd.DataFrame({"X": [2], "name": [np.nan]}), "t")
    table.append(source={"name": ["c", "d"], "x": [3, 4]}, where="x = 3")
    assert table.to_arrow().to_pydict() == {"name": ["a", None, "c"], "x": [1, 2, 3]}
    with pytest.raises(casita.ParameterError, match='lacks the column .name.*schema="merge"'):
        cas.append(source={"x": [5]}, target="t")


@pytest.mark.parametrize(
    "layout", [*LAYOUTS.values(), {"compress": True}, {"memoryFormat": "DVR"}, {"indexVars": "id"}], ids=str
)
def test_merge_adds_columns_and_rewrites_no_block(mpp, layout):
    old, new = sales(2000), sales(500, 1, 2000).drop_columns("qty")
    new = (
        new.append_column("tax", new["price"])
        .append_column("note", new["region"])
        .append_column("n", new["id"])
    )
    table = mpp.upload_frame(old, casOut={"name": "t", **layout})
    files, before = cache_files(mpp), table.snapshot()
    mpp.append(source=new, target=table, schema="merge")
    assert set(files) < set(cache_files(mpp)) and by_id(before).equals(old)
    del before
    expected = pa.concat_tables([old, new], promote_options="default")
    assert by_id(table).equals(expected)
    assert np.isnan(table.to_numpy("tax")).sum() == expected["tax"].null_count
    assert [
        len(table.with_params(where=where)) for where in ("note = ''", "n > 0", "n < 0", "tax is missing")
    ] == [2000, 500, 2000, expected["tax"].null_count]
    assert mpp.execDirect("select count(n), count(qty) from t")["Result Set"].iloc[0].tolist() == [500, 2000]
    mpp.failNode(node="worker2")
    for at in range(12):
        mpp.append(source={"id": [2500 + at]}, target=table, schema="merge")
    table.rebalance()
    assert by_id(table)[:2500].equals(expected) and len(table) == 2512


def test_added_columns_last_through_a_save_a_backup_and_another_session(make_cas, tmp_path):
    session = make_cas()
    session.upload_frame(sales(100), casOut="t").save(name="t.arrow", caslib="src")
    session.dropTable("t")
    table = session.loadTable("t.arrow", caslib="src", casOut={"name": "t", "promote": True}).casTable
    table.alterTable(
        add=["x", {"name": "c", "type": "char", "length": 3, "label": "Code"}, {"name": "d", "type": "date"}],
        drop="qty",
        columnOrder="c",
    )
    assert not cache_files(session) and table.columns == ["c", "id", "region", "customer", "price", "x", "d"]
    session.backup(dest=str(tmp_path / "copy"))
    table.save(name="again.arrow", caslib="src")
    for same in (
        make_cas(session.root).CASTable("t"),
        make_cas(tmp_path / "copy").CASTable("t"),
        session.CASTable("again.arrow", "src"),
    ):
        assert same.to_arrow().equals(table.to_arrow()) and same.to_arrow()["d"].null_count == 100
    table.with_params(where="id < 3").update(set={"var": "x", "value": "id"})
    assert table["x"].sum() == 3
    with pytest.raises(casita.ParameterError, match="duplicates"):
        table.alterTable(add="ID")


@pytest.mark.parametrize(
    ("values", "change", "expected"),
    [
        ([1.0, -2.0], {"type": "int32"}, [1, -2]),
        ([2**53], {"type": "double"}, [2.0**53]),
        ([1.5, 20.0], {"type": "varchar"}, ["1.5", "20"]),
        ([1234], {"type": "char"}, ["1234"]),
        (["12.50", " ", "3"], {"type": "double"}, [12.5, None, 3.0]),
        (["2024-02-29"], {"type": "date"}, [dt.date(2024, 2, 29)]),
        ([1.0], {"type": "date"}, [dt.date(1960, 1, 2)]),
        ([dt.date(1960, 1, 2)], {"type": "double"}, [1.0]),
        ([dt.date(2024, 1, 2)], {"type": "datetime"}, [dt.datetime(2024, 1, 2)]),
        ([516.06], {"type": "decquad", "scale": 2}, [Decimal("516.06")]),
    ],
)
def test_a_column_takes_a_type_that_holds_its_values(mpp, values, change, expected):
    table = mpp.upload_frame({"id": range(len(values) + 1), "x": [*values, None]}, casOut={"partition": "x"})
    table.alterTable(columns={"name": "x", **change}, add="y")
    assert [(value, type(value)) for value in by_id(table)["x"].to_pylist()] == [
        (value, type(value)) for value in [*expected, None]
    ]
    assert len(table.groupby("x")["id"].count()) == len({*expected, None})


@pytest.mark.parametrize(
    ("good", "bad", "kind"),
    [
        (1.0, 1.5, "int64"),
        (1, 2**31, "int32"),
        (1, 2**53 + 1, "double"),
        ("7", "007", "double"),
        ("7", "x", "int32"),
        (1.0, 1.5, "date"),
        (dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 5), "date"),
    ],
)
def test_a_type_that_would_change_a_value_is_refused(cas, good, bad, kind):
    table = cas.upload_frame({"x": [good, bad, good]})
    with pytest.raises(casita.DataError, match=f"'x' has the value '{str(bad).replace(' ', 'T')}'"):
        table.alterTable(columns={"name": "x", "type": kind})
    assert table.to_arrow()["x"].to_pylist() == [good, bad, good]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (pa.float64(), str(2**60), str(2**60 + 1)),
        (pa.float64(), "007", "1" * 25),
        (pa.float32(), "0.1", "16777217"),
        (pa.uint64(), str(2**64 - 1), "-1"),
        (pa.timestamp("s"), "31JAN2024:10:00:00", "2024-01-31 10:00:00.5"),
    ],
)
def test_text_that_the_targets_type_would_change_is_a_bad_row(cas, src, kind, good, bad):
    (src / "t.csv").write_text(f"x\n{good}\n{bad}\n")
    table = cas.upload_frame({"x": pa.array([], kind)})
    cas.append(source=src / "t.csv", target=table, badRows="rejects")
    assert table.to_arrow()["x"].null_count == 0 and len(table) == 1
    assert cas.CASTable("rejects").to_arrow()["text"].to_pylist() == [bad]


def test_sas_dates_and_date_columns_append_to_each_other(cas, src):
    rows = {"day": [dt.date(2024, 2, 29)], "at": [dt.datetime(2024, 2, 29, 5)], "t": [dt.time(1, 2)]}
    dates = cas.upload_frame(rows)
    dates.to_xport(src / "t.xpt")
    numbers = cas.upload_file(src / "t.xpt")
    cas.append(source=pd.DataFrame(rows).astype({"day": "datetime64[s]"}), target=numbers)
    cas.append(source=numbers, target=dates)
    assert dates.to_arrow().to_pydict() == {name: values * 3 for name, values in rows.items()}


def test_a_narrow_column_is_widened_to_the_type_that_cas_calls_it(cas, src):
    table = cas.upload_frame({"n": pa.array([1], pa.int8()), "x": pa.array([0.5], pa.float32())})
    table.alterTable(columns=[{"name": "n", "type": "int32"}, {"name": "x", "type": "double"}])
    (src / "none.jsonl").touch()
    assert cas.append(source=src / "none.jsonl", target=table).rowsAppended == 0
    assert table.to_arrow().schema.types == [pa.int32(), pa.float64()]
