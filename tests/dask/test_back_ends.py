"""One behaviour, whether the workers are in this process or on Dask."""

import os
import pickle
import traceback

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import casita
from support import LAYOUTS, assert_ledger_equals_files, by_id, cache_bytes, details, run_python, sales

SALES = sales(30_000)
CUSTOMERS = pa.table({"customer": [float(at) for at in range(150)], "tier": [at % 7 for at in range(150)]})


@pytest.fixture(params=["in-process", "dask"])
def open_session(request, make_cas, tmp_path):
    """Opens sessions on one root of three workers."""
    cluster = request.getfixturevalue("dask_processes").resize(3).address if request.param == "dask" else None
    return lambda **options: make_cas(tmp_path / "root", workers=3, cluster=cluster, **options)


@pytest.fixture
def s(open_session):
    return open_session(maxTableMem="128K")


def duck(query):
    return duckdb.sql(query).to_arrow_table().to_pylist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_is_loaded_and_read(s, src, layout):
    pyarrow.csv.write_csv(SALES, src / "sales.csv")
    table = s.loadTable("sales.csv", caslib="src", casOut={"name": "t", **LAYOUTS[layout]}).casTable
    assert by_id(table).cast(SALES.schema) == SALES
    assert list(details(table, "node")["Node"]) == ["worker1", "worker2", "worker3"]
    assert (
        len(table.with_params(where="price > 50"))
        == duck("select count(*) n from SALES where price > 50")[0]["n"]
    )
    assert s.cache.verify().Problems.empty


def test_partition_and_statistics(s):
    parted = s.upload_frame(SALES).with_params(groupBy="region", orderBy="id").partition()
    assert parted.performance.data_movement_bytes > 0
    places = {
        (region, block.node) for block in parted.casTable.blocks() for region in set(block.to_numpy("region"))
    }
    assert len(places) == 5
    summary = parted.casTable.with_params(groupBy="region").summary(inputs="price").concat_bygroups().Summary
    expected = SALES.to_pandas().groupby("region")["price"]
    assert summary["Std"].to_dict() == pytest.approx(expected.std().to_dict())
    assert summary["N"].to_dict() == expected.count().to_dict()


@pytest.mark.parametrize(
    ("facts", "customers", "moves"),
    [
        ({}, {}, True),
        ({}, {"repeat": True}, False),
        ({"partition": "customer"}, {"partition": "customer"}, False),
    ],
)
def test_joins(s, facts, customers, moves):
    s.upload(SALES, casOut={"name": "sales", **facts})
    s.upload(CUSTOMERS, casOut={"name": "customers", **customers})
    query = "select id, tier from sales s left join customers c on s.customer = c.customer"
    joined = s.execDirect(f"create table joined {{options replication=0}} as {query}")
    assert [list(row.values()) for row in by_id(joined.casTable).to_pylist()] == [
        list(row.values())
        for row in duck(f"{query.replace('sales', 'SALES').replace('customers', 'CUSTOMERS')} order by id")
    ]
    assert (joined.performance.data_movement_bytes > 0) == moves


def test_append_update_and_snapshots(s):
    table = s.upload_frame(SALES.slice(0, 20_000), casOut={"name": "t", "partition": "customer"})
    before = table.snapshot()
    s.table.append(source=s.upload_frame(SALES.slice(20_000)), target=table)
    table.with_params(where="region = 'east'").update(set=[{"var": "qty", "value": "qty * 2"}])
    assert by_id(table).to_pylist() == duck(
        "select * replace (if(region = 'east', qty * 2, qty) as qty) from SALES"
    )
    assert by_id(before) == SALES.slice(0, 20_000)


def test_workers_fail_return_and_leave(s):
    table, lone = (s.upload_frame(SALES, casOut={"copies": copies}) for copies in (1, 0))
    repeated = s.upload_frame(CUSTOMERS, casOut={"repeat": True})
    rows = table.to_arrow()
    s.failNode("worker2")
    assert list(s.listNodes().nodelist["name"]) == ["controller", "worker1", "worker3"]
    assert table.to_arrow() == rows
    assert_ledger_equals_files(s)
    s.addNode(node="worker2")
    with pytest.raises(casita.DataLossError):
        lone.to_arrow()
    lone.dropTable()
    assert list(details(repeated, "node")["Rows"]) == [150] * 3
    table.rebalance()
    assert details(table)["Skew"] < 1.1
    s.removeNode("worker1")
    s.failNode("worker3")
    assert table.to_arrow() == rows


@pytest.mark.parametrize("source", ["path", "dnfs"])
def test_saved_tables(s, tmp_path, source):
    (tmp_path / "saved").mkdir()
    s.addCaslib(name="saved", path=tmp_path / "saved", dataSource={"srcType": source}, activeOnAdd=False)
    s.upload_frame(SALES).save(name="sales.arrow", caslib="saved")
    table = s.loadTable("sales.arrow", caslib="saved", casOut="back").casTable
    assert (details(table)["CacheBytes"] == 0) == (source == "dnfs")
    s.failNode("worker1")
    assert by_id(table) == SALES


def test_a_data_step(s):
    s.upload(SALES, casOut="sales")
    s.runCode("""data totals(keep=region total); set sales; by region;
                 if first.region then total = 0; total + qty; if last.region; run;""")
    totals = s.CASTable("totals").to_arrow().sort_by("region").to_pylist()
    assert totals == duck("select region, sum(qty) total from SALES group by 1 order by 1")


def test_functions(s):
    table = s.upload_frame(SALES)
    assert table.run(len) == list(details(table, "node")["Rows"])
    assert table.run(by_id_of_rows := lambda rows: rows.sort_by("id"), "single") == [SALES]
    assert by_id(table.run(by_id_of_rows, casOut="out")) == SALES
    counts = table.with_params(groupBy="region").run(lambda rows: (rows["region"][0].as_py(), len(rows)))
    assert counts == [
        tuple(row.values()) for row in duck("select region, count(*) from SALES group by 1 order by 1")
    ]
    over = table.run(lambda rows, least: pc.sum(pc.greater(rows["id"], least)).as_py(), options=range(5))
    assert over == [29_999, 29_998, 29_997, 29_996, 29_995]
    event = s.cache.history().History.iloc[-1]
    assert event["BytesPeak"] - event["BytesBefore"] == pytest.approx(3 * SALES.nbytes, rel=0.05)


def test_a_functions_exception_has_its_traceback(s):
    def divide(rows):
        return len(rows) / 0

    with pytest.raises(ZeroDivisionError) as caught:
        s.upload_frame(SALES).run(divide)
    assert f"line {divide.__code__.co_firstlineno + 1}, in divide" in "".join(
        traceback.format_exception(caught.value)
    )


def test_a_quota_refuses_and_leaves_nothing(open_session):
    s = open_session(quota="1M")
    table, used = s.upload_frame(SALES, casOut={"copies": 0}), cache_bytes(s)
    with pytest.raises(casita.QuotaError, match="quota"):
        table.copyTable(casOut={"name": "everywhere", "repeat": True})
    assert cache_bytes(s) == used


def test_global_tables_outlive_their_session(open_session):
    first = open_session()
    first.upload(CUSTOMERS, casOut="mine")
    handle = pickle.dumps(first.upload_frame(SALES, casOut={"name": "shared", "promote": True}))
    first.close()
    second = open_session()
    assert set(second.cache.usage().Usage["Name"]) == {"SHARED"}
    assert by_id(second.CASTable("shared")) == SALES
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).to_numpy('id').sum())"
    assert int(run_python(code, handle.hex())) == sum(range(30_000))


def test_a_damaged_block_is_read_from_its_copy(s):
    table = s.upload_frame(SALES)
    folder = s.getCacheInfo().diskCacheInfo["path"][0]
    for file in os.scandir(folder):
        if file.is_file():
            os.remove(file)
    assert set(s.cache.verify(repair=True).Problems["Node"]) == {"worker1"}
    s.failNode("worker2")
    assert by_id(table) == SALES


@pytest.mark.parametrize("layout", LAYOUTS)
def test_upserts_sql_writes_restores_and_clones(s, layout):
    table = s.upload_frame(SALES, casOut={"name": "t", "promote": True, "keepVersions": 2, **LAYOUTS[layout]})
    new = sales(2000, seed=4, first_id=29_000)
    assert table.upsert(new, on="id").rowsUpdated == 1000
    clone = table.clone("twin")
    s.upload(CUSTOMERS, casOut="c")
    s.sql("merge into t using c on c.customer = t.customer when matched then update set qty = tier")
    judged = "select sum(coalesce(tier, qty)) n from upserted left join CUSTOMERS using (customer)"
    upserted = pa.concat_tables([SALES[:29_000], new])
    assert table["qty"].sum() == duckdb.sql(judged).fetchall()[0][0] and by_id(clone) == upserted
    assert len(clone.with_params(whereTable="c")) == pc.sum(pc.less(upserted["customer"], 150)).as_py()
    table.restore(version=1)
    assert by_id(table) == SALES and s.cache.verify().Problems.empty
