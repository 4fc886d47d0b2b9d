"""Spread, partitioned and repeated tables, and their copies."""

import itertools

import duckdb
import pyarrow as pa
import pytest

import casita
from support import LAYOUTS, by_id, cache_bytes, cache_files, details, sales


def test_two_copies_on_three_workers_give_nine_blocks(mpp):
    table = mpp.upload_frame(sales(1440), casOut={"name": "t", "copies": 2})
    total = details(table)
    assert (total.Blocks, total.Active, total.Unmapped, total.Rows) == (9, 3, 6, 1440)
    assert list(details(table, "node").Rows) == [480, 480, 480]
    assert len(cache_files(mpp)) == 9
    for _, homes in details(table, "block").groupby("Block"):
        assert (homes.Node.nunique(), homes.Active.sum()) == (3, 1)


def test_a_repeated_table_is_on_every_worker_and_counts_once(make_cas):
    session = make_cas(workers=5)
    table = session.upload_frame(sales(1440), casOut={"name": "t", "duplicate": True, "copies": 2})
    assert list(details(table, "node").Rows) == [1440] * 5
    assert details(table).Rows == len(table) == table.to_arrow().num_rows == 1440
    assert table.tableInfo().TableInfo.Repeated[0] == 1
    once = make_cas()
    once.upload(sales(1440))
    assert cache_bytes(session) == 5 * cache_bytes(once)


def test_copies_are_capped_with_a_warning(any_cas):
    workers = len(any_cas.listNodes().nodelist) - 1
    result = any_cas.upload(sales(90), casOut={"name": "t", "replication": 7})
    assert result.severity == 1
    assert f"Using copies={workers - 1}" in result.messages[0]
    assert details(result.casTable).Blocks == workers * workers
    assert any_cas.upload(sales(90)).severity == 0


def test_one_workers_copies_are_spread_over_the_others(make_cas):
    blocks = details(make_cas(workers=4, maxTableMem="8K").upload_frame(sales(9000)), "block")
    on_first = blocks[(blocks.Node == "worker1") & (blocks.Active == 1)].Block
    copies = blocks[blocks.Block.isin(on_first) & (blocks.Active == 0)].Node.value_counts()
    assert set(copies.index) == {"worker2", "worker3", "worker4"}
    assert copies.max() - copies.min() <= 1


@pytest.mark.parametrize("rows", [0, 1, 5, 1000, 20_001])
@pytest.mark.parametrize("workers", [1, 3, 7])
def test_a_load_is_even_and_keeps_its_order(make_cas, workers, rows):
    data = sales(rows)
    table = make_cas(workers=workers, maxTableMem="64K").upload_frame(data)
    held = details(table, "node").Rows
    assert len(held) == workers
    assert held.max() - held.min() <= 1
    assert table.to_arrow().equals(data)
    assert (details(table, "block").Bytes < 66 << 10).all()


@pytest.mark.parametrize("order", [[], ["price"]])
@pytest.mark.parametrize("keys", [["region"], ["customer", "region"]])
def test_a_keys_rows_lie_together_in_order_on_one_worker(any_cas, keys, order):
    any_cas.setSessOpt(maxTableMem="16K")
    data = sales(5000)
    source = any_cas.upload_frame(data)
    table = any_cas.partition(table=source.with_params(groupBy=keys, orderBy=order), casOut="p").casTable
    rows = [(block.node, row) for block in table.blocks() for row in block.to_arrow().to_pylist()]
    runs = [list(run) for _, run in itertools.groupby(rows, lambda item: [item[1][key] for key in keys])]
    expected = duckdb.sql(f"select {','.join(keys)}, count(*) from data group by all order by all").fetchall()
    assert len(runs) == len(expected)
    for run in runs:
        assert len({node for node, _ in run}) == 1
        places = [[row[column] or -1 for column in order] + [row["id"]] for _, row in run]
        assert places == sorted(places)
    listed = details(table, "partition")
    assert list(listed[[*keys, "Rows"]].itertuples(index=False, name=None)) == expected
    assert by_id(table).equals(data)


def test_a_bucket_of_many_blocks_is_sorted_as_a_small_one_is(make_cas):
    data = sales(60_000)
    source = make_cas(workers=1, maxTableMem="2K").upload_frame(data)
    table = source.with_params(groupBy="customer").partition(casOut="p").casTable
    assert details(table).Blocks > 8 * 128, "the 8 buckets would each be sorted whole"
    runs = itertools.groupby(table.to_arrow().to_pylist(), lambda row: row["customer"])
    found = sorted([row["id"] for row in run] for _, run in runs)
    expected = duckdb.sql("select list(id order by id) from data group by customer").fetchall()
    assert found == sorted(ids for (ids,) in expected)
    assert by_id(table).equals(data)


def test_keys_that_sas_holds_equal_share_a_partition(mpp):
    data = {"x": [0.0, -0.0, None, float("nan")], "s": ["a", "a  ", None, " "]}
    for key in data:
        table = mpp.upload_frame(data, casOut={"partition": key})
        assert list(details(table, "partition").Rows) == [2, 2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_duckdbs_answers(any_cas, layout):
    any_cas.setSessOpt(maxTableMem="32K")
    data = sales(3000)
    table = any_cas.upload_frame(data, casOut={"name": "t", **LAYOUTS[layout]})
    picked = table.with_params(where="price < 30 and region ne 'east'")
    query = "from data where (price < 30 or price is null) and region <> 'east'"
    assert len(picked) == duckdb.sql(f"select count(*) {query}").fetchall()[0][0]
    assert by_id(picked).equals(pa.table(duckdb.sql(f"{query} order by id")))
    fetched = picked.fetch(
        sortBy=[{"name": "PRICE", "order": "descending"}, "id"], to=40, **{"from": 11}
    ).Fetch
    wanted = duckdb.sql(f"select id {query} order by price desc nulls last, id limit 30 offset 10").fetchall()
    assert list(fetched.id) == [id for (id,) in wanted]
    assert list(fetched._Index_) == list(range(11, 41))
    page = picked.fetch(from_=300, to=700).Fetch
    assert list(page.id) == picked.to_arrow()["id"].to_pylist()[299:700]


def test_partition_without_keys_spreads_a_skewed_subset(mpp):
    source = mpp.upload_frame(sales(3000), casOut={"copies": 0})
    result = mpp.partition(table=source.with_params(where="id < 900"), casOut={"name": "even", "copies": 0})
    assert list(details(result.casTable, "node").Rows) == [300, 300, 300]
    assert result.rowsTransferred == 600
    assert result.casTable.to_arrow()["id"].to_pylist() == list(range(900))


def test_partition_on_one_worker_moves_nothing(cas):
    result = cas.upload_frame(sales(100)).with_params(groupBy="region").partition()
    assert (result.rowsTransferred, result.minShuffleWaitTime) == (0, 1e300)
    assert result.performance.data_movement_bytes == 0


def test_order_by_alone_sorts_the_whole_table(mpp):
    table = mpp.upload_frame(sales(900)).with_params(orderBy="customer").partition().casTable
    values = table.to_arrow()["customer"].to_pylist()
    assert values == sorted(values)
    assert details(table).Skew == 1


def test_copy_table_keeps_partitioning_while_it_keeps_the_keys(mpp):
    table = mpp.upload_frame(sales(500), casOut={"partition": "region", "orderBy": "qty"})
    kept = table.copyTable().casTable.tableInfo().TableInfo
    assert (kept.PartitionedBy[0], kept.OrderedBy[0]) == ("region", "qty")
    assert table.with_params(vars=["id"]).copyTable().casTable.tableInfo().TableInfo.Layout[0] == "spread"


def test_contradictory_layouts_are_refused(mpp):
    with pytest.raises(casita.ParameterError, match="both repeated and partitioned"):
        mpp.upload(sales(5), casOut={"repeat": True, "partition": "id"})
    with pytest.raises(casita.ParameterError, match="not partitioned"):
        details(mpp.upload_frame(sales(5)), "partition")
