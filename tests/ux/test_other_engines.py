"""DuckDB, Polars and pyarrow give the same rows through a dataset as from an Arrow table, and read less."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from casita.table.handle import Handle
from edge_values import TYPES
from support import sales


@pytest.fixture
def table(mpp):
    rows = sales(5000).append_column("day", pa.array(np.arange(5000).astype("datetime64[D]")))
    return mpp.upload_frame(rows, casOut={"name": "t", "maxMemSize": "16K"})


@pytest.fixture
def streamed(monkeypatch):
    """The shape of what casita has handed over."""
    shapes, stream = [], Handle.__arrow_c_stream__
    monkeypatch.setattr(
        Handle,
        "__arrow_c_stream__",
        lambda own, *given, **named: (shapes.append(own.shape), stream(own, *given, **named))[1],
    )
    return shapes


@pytest.mark.parametrize(
    "condition",
    [
        "price < 20",
        "price is null",
        "price <> 5 and not (qty > 3)",
        "region in ('east', 'west') or id between 7 and 90",
        "region = 'east '",
        "region > 'north'",
        "day >= date '1980-01-01' and upper(region) = 'EAST'",
    ],
)
def test_duckdb_gets_the_same_rows(table, condition):
    database = duckdb.connect()
    found, expected = (
        database.register("t", rows).sql(f"select id, price from t where {condition} order by id").fetchall()
        for rows in (table.to_dataset(), table.to_arrow())
    )
    assert found == expected


def test_columns_and_filters_are_pushed_down(table, streamed):
    lazy = table.to_polars(lazy=True).filter(pl.col("day") < dt.date(1970, 1, 11)).select(pl.col("id").sum())
    assert lazy.collect().item() == 45
    assert duckdb.connect().register("t", table.to_dataset()).sql(
        "select sum(id) from t where id < 10"
    ).fetchall() == [(45,)]
    assert streamed[-2:] == [(10, 2), (10, 1)]


@pytest.mark.parametrize("name", TYPES)
def test_no_type_loses_a_row_to_a_filter(cas, name):
    own, values = TYPES[name]
    table = cas.upload_frame({"v": pa.array([None, *values], own), "id": range(len(values) + 1)}, casOut="t")
    stored, dataset, column = ds.dataset(table.to_arrow()), table.to_dataset(), ds.field("v")
    assert dataset.to_table().equals(stored.to_table())
    values = stored.to_table()["v"]
    for test in [
        column.is_null(),
        *(test for value in values for test in (column == value, column < value, column >= value)),
    ]:
        try:
            expected = stored.to_table(["id"], test)
        except pa.ArrowException:
            continue
        assert dataset.to_table(["id"], test).equals(expected), test


def test_polars_filters_zoned_times(cas):
    hours = pa.array(np.arange(48) * 3600 * 10**6, pa.timestamp("us", "Asia/Tokyo"))
    lazy = cas.upload_frame({"at": hours}).to_polars(lazy=True)
    assert lazy.filter(pl.col("at") >= hours[24].as_py()).collect().height == 24


def test_a_filtered_dataset(table):
    assert table.to_dataset().filter(ds.field("id") < 9).count_rows(ds.field("id") > 5) == 3
