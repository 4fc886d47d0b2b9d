"""SQL that writes, against DuckDB; views, parameters and `CAS.sql`."""

import datetime as dt
import gc
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import casita
from edge_values import COLUMNS
from support import LAYOUTS, cache_files, sales, seeds


def statement(chance):
    def condition(table):
        tests = [
            f"{table}.id % {chance.randint(2, 9)} = 1",
            f"{table}.price > {chance.randint(1, 100)}",
            f"{table}.price is null",
            f"{table}.region in ('east', 'north')",
            f"{table}.id between {chance.randint(0, 400)} and {chance.randint(200, 700)}",
        ]
        return f" {chance.choice(['and', 'or'])} ".join(chance.sample(tests, chance.randint(1, 2)))

    def assignments(table):
        values = {
            "qty": [f"{table}.qty + 1", f"coalesce({table}.price, 0)", "null", "7"],
            "price": [f"{table}.qty * 2", f"case when {table}.qty > 4 then t.price end"],
            "region": [f"upper({table}.region)", "'east'", "null"],
        }
        return ", ".join(
            f"{name} = {chance.choice(values[name])}"
            for name in chance.sample(sorted(values), chance.randint(1, 3))
        )

    def merge():
        clauses = [
            f"when matched and ({condition('s')}) then delete",
            f"when matched and ({condition('t')}) then update set {assignments('s')}",
            f"when matched then update set {assignments('t')}",
            f"when not matched and ({condition('s')}) then insert (id, region) values (s.id, 'new')",
            "when not matched then insert values (s.id, s.region, s.customer, s.qty, s.price)",
            f"when not matched by source and ({condition('t')}) then update set qty = 0",
            "when not matched by source and t.id % 31 = 0 then delete",
        ]
        source = chance.choice(["s", f"(select * from s where {condition('s')}) s"])
        chosen = [clause for clause in clauses if chance.random() < 0.5] or clauses[:1]
        return f"merge into t using {source} on t.id = s.id {' '.join(chosen)}"

    return chance.choice(
        [
            f"insert into t select * from s where {condition('s')}",
            f"insert into t (price, id) select qty, id + 1000 from t where {condition('t')} and id < 100",
            f"insert into t values ({chance.randint(0, 900)}, 'west', 1, null, 2.5), (-1, null, 2, 3, null)",
            f"update t set {assignments('t')} where {condition('t')}",
            f"update t set {assignments('s')} from s where t.id = s.id and ({condition('s')})",
            "update t set qty = (select max(qty) from t) where id in (select id from s where qty > 7)",
            f"delete from t where ({condition('t')}) and id % 5 = 0",
            f"delete from t using s where t.customer = s.customer and s.id % 50 = {chance.randint(0, 49)}",
            "delete from t where not exists (select 1 from s where s.id = t.id) and qty = 3",
            merge(),
            merge(),
            merge(),
        ]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_statements_agree_with_duckdb(any_cas, layout):
    for seed in seeds(3):
        chance, judge = random.Random(seed), duckdb.connect()
        for name, rows, options in [("t", sales(500), LAYOUTS[layout]), ("s", sales(300, seed, 350), {})]:
            any_cas.upload(rows, casOut={"name": name, "replace": True, "maxMemSize": "2K", **options})
            judge.from_arrow(rows).create(name)
        for _ in range(15):
            text = statement(chance)
            assert sum(any_cas.sql(text).values()) == judge.execute(text).fetchall()[0][0], (seed, text)
            for check in (
                "select * from t order by 1, 2, 3, 4, 5",
                "select region, count(*) from t group by 1 order by 1",
            ):
                ours = [tuple(row.values()) for row in any_cas.sql(check).to_arrow().to_pylist()]
                assert ours == judge.execute(check).fetchall(), (seed, text)
        info = any_cas.tableInfo("t").TableInfo
        assert (info.PartitionedBy[0] == "region") == (layout == "partitioned")


def test_readers_see_each_statement_whole_and_no_writer_is_lost(make_cas):
    session, done = make_cas(workers=3), threading.Event()
    accounts = {"id": np.arange(2000), "balance": np.full(2000, 10)}
    session.upload(accounts, casOut={"name": "t", "promote": True, "maxMemSize": "2K"})

    def read():
        reader, seen = make_cas(session.root), set()
        while not done.is_set():
            seen.add(tuple(reader.sql("select count(*), sum(balance) from t").to_pandas().iloc[0]))
        return seen

    def write(payer):
        writer = make_cas(session.root)
        merge = """merge into t using (values (?, -1), (1999, 1)) m(id, sum) on t.id = m.id
            when matched then update set balance = balance + m.sum"""
        for _ in range(20):
            writer.sql(merge, [payer])

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, [0, 700]))
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [{(2000, 20_000)}] * 2
    assert session.CASTable("t").to_numpy("balance")[[0, 700, 1999]].tolist() == [-10, -10, 50]


def test_every_type_is_inserted_updated_and_passed_as_a_parameter(cas):
    for family in COLUMNS.values():
        for name, (arrow_type, values) in family.items():
            rows = pa.table({"n": range(len(values) + 1), "v": pa.array([*values, None], arrow_type)})
            cas.upload(rows, casOut={"name": "s", "replace": True})
            table = cas.upload_frame(rows[:0], casOut={"name": "t", "replace": True})
            for row in rows.to_pylist():
                cas.sql("insert into t values (?, ?)", [row["n"], row["v"]])
            assert table.to_arrow().equals(rows), name
            cas.sql("update t set v = null")
            cas.sql("update t set v = s.v from s where s.n = t.n")
            assert table.to_arrow().equals(rows), name


def test_values_are_rounded_as_sql_does_or_refused(cas):
    types = {
        "n": pa.int8(),
        "d": pa.decimal128(22, 2),
        "day": pa.date32(),
        "at": pa.timestamp("s"),
        "f": pa.float32(),
    }
    table = cas.upload_frame(pa.schema(types).empty_table(), casOut="t")
    cas.sql("insert into t values (1, 12345678901234567890.126, '2024-02-29', now(), 0.1)")
    before = table.to_arrow()
    assert before.select(["d", "day"]).to_pylist() == [
        {"d": Decimal("12345678901234567890.13"), "day": dt.date(2024, 2, 29)}
    ]
    for change in ("n = 1.5", "n = 300", "n = 'x'", "day = '2023-02-29'", "f = 1e300"):
        with pytest.raises(casita.DataError, match=f"column '{change.split()[0]}' has the value"):
            cas.sql(f"update t set {change}")
    for change in ("at = 1700000000", "day = 5", "f = day", "day = '2024-01-01 10:00:00'"):
        with pytest.raises(casita.DataError, match=f"column '{change.split()[0]}'"):
            cas.sql(f"update t set {change}")
    with pytest.raises(casita.ParameterError, match="Put it in a subquery"):
        cas.sql("update t set n = sum(n)")
    assert table.to_arrow().equals(before)


NEW_YORK = ZoneInfo("America/New_York")
TEN = dt.datetime(2024, 1, 1, 10)


@pytest.mark.parametrize(
    ("kind", "given", "stored"),
    [
        (
            pa.string(),
            ["02134", 90210, None, "abc", 2.5, "1.10"],
            ["02134", "90210", None, "abc", "2.5", "1.10"],
        ),
        (pa.int64(), [2**53 + 1, 2.0, None, -3.0], [2**53 + 1, 2, None, -3]),
        (
            pa.timestamp("us", "America/New_York"),
            [TEN, TEN.replace(tzinfo=dt.UTC), None, "2024-01-01 10:00:00"],
            [
                TEN.replace(tzinfo=NEW_YORK),
                TEN.replace(tzinfo=dt.UTC),
                None,
                TEN.replace(tzinfo=NEW_YORK),
            ],
        ),
    ],
)
def test_a_value_is_not_changed_by_the_rows_beside_it(cas, kind, given, stored):
    table = cas.upload_frame(pa.schema({"v": kind}).empty_table(), casOut="t")
    cas.sql(f"insert into t values {', '.join(['(?)'] * len(given))}, (default)", given)
    assert table.to_arrow()["v"].to_pylist() == [*stored, None]


def test_text_beside_a_number_stays_text(cas):
    table = cas.upload_frame({"v": ["007", None]}, casOut="t")
    cas.sql("update t set v = coalesce(v, 0)")
    assert table.to_arrow()["v"].to_pylist() == ["007", "0"]
    rows = cas.sql("select v, n from (values ('007', 1), (5, cast(2.5 as int)), (null, null)) as x (v, n)")
    assert rows.to_arrow().to_pydict() == {"v": ["007", "5", None], "n": [1, 2, None]}


def test_a_view_does_not_replace_a_table(cas):
    table = cas.upload_frame({"v": [1]}, casOut="t")
    with pytest.raises(casita.ParameterError, match="is a table"):
        cas.sql("create or replace view t as select 5 as a")
    assert table.columns == ["v"]


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("update t set qty = s.qty from t s where s.region = t.region", casita.DataError, "several rows"),
        (
            "merge into t using t s on s.region = t.region when matched then update set qty = 1",
            casita.DataError,
            "several rows",
        ),
        ("insert into t values (1)", casita.ParameterError, "1 values for 5 columns"),
        ("insert into t (id) select id, qty from t", casita.ParameterError, "2 values for 1 columns"),
        ("update t set qty = 1, QTY = 2", casita.ParameterError, "two values"),
        ("update t set quantity = 1", casita.NotFoundError, "quantity"),
        ("update t set qty = 1 returning id", casita.ParameterError, "end of the statement"),
        ("delete from t limit 1", casita.ParameterError, "end of the statement"),
        ("delete from absent", casita.NotFoundError, "absent"),
        ("drop view t", casita.ParameterError, "DROP TABLE"),
        ("create or replace view t as select * from t", casita.ParameterError, "is a table"),
        ("create view v {options promote=true} as select * from t", casita.ParameterError, "Promote t"),
        ("select * from t where id = ?", casita.ParameterError, "1 question marks"),
    ],
)
def test_a_refused_statement_changes_nothing(mpp, text, error, message):
    table = mpp.upload_frame(sales(50), casOut="t")
    with pytest.raises(error, match=message):
        mpp.sql(text)
    assert table.to_arrow().equals(sales(50))


def test_an_update_rewrites_only_its_blocks_and_keeps_the_order(cas):
    table = cas.upload_frame(sales(5000), casOut={"name": "t", "maxMemSize": "8K"})
    before = set(cache_files(cas))
    assert cas.sql("update casuser.t x set x.qty = 0 where x.id = 77").rowsUpdated == 1
    assert len(before - set(cache_files(cas))) == 1 and list(table.to_numpy("id")) == list(range(5000))


def test_explain_and_validate_run_nothing(cas):
    table = cas.upload_frame(sales(50), casOut="t")
    merge = "merge into t using (select 1 as id) s on s.id = t.id when matched then delete"
    plan = "\n".join(cas.sql(f"explain {merge}")["Result Set"].Plan)
    assert plan.startswith("Delete from T") and "Join" in plan and plan.replace("\n", "").isprintable()
    assert "Aggregate" in "".join(
        cas.sql("explain select count(*), region from t group by 2")["Result Set"].Plan
    )
    cas.execDirect(query=merge, validateOnly=True)
    assert len(table) == 50


def test_a_view_of_a_join_shows_its_tables_as_they_are(make_cas):
    session = make_cas(workers=3)
    orders = session.upload_frame({"c": [1, 2, 2], "n": [5, 6, 7]}, casOut={"name": "o", "promote": True})
    session.upload(
        {"c": [1, 2], "who": ["a", "b"]}, casOut={"name": "c", "caslib": "public", "promote": True}
    )
    session.sql(
        "create view v {options promote=true} as "
        "select who, sum(n) as n from o join public.c using (c) group by who order by who"
    )
    other = make_cas(session.root, caslib="public")
    view = other.CASTable("v", caslib="casuser")
    orders.append({"c": [1], "n": [1]})
    assert view.to_arrow().to_pydict() == {"who": ["a", "b"], "n": [6, 13]} and view.shape == (2, 2)
    other.view(name="big", tables=view.query("n > 6"))
    assert other.sql("select max(who) from big").to_pandas().iloc[0, 0] == "b"
    with pytest.raises(casita.ParameterError, match="is a view"):
        other.sql("delete from casuser.v")
    orders.dropTable()
    with pytest.raises(casita.NotFoundError, match="view V cannot be read"):
        len(view)
    session.sql("drop view v")


def test_views_that_refer_to_each_other_are_refused(cas):
    cas.sql("create view a as select 1 as x")
    cas.sql("create view b as select * from a")
    cas.sql("create or replace view a as select * from b")
    with pytest.raises(casita.ParameterError, match="refers to itself"):
        len(cas.CASTable("a"))


def test_parameters_are_values(cas):
    texts = ["it's", "''", "\\'; drop table t; --", "?", '"id"', "\0"]
    cas.upload({"id": range(6), "s": texts}, casOut="t")
    for number, text in enumerate(texts):
        found = cas.sql("select id, '?' as mark from t where s = ? /* ? */", [text])
        assert found.to_arrow().to_pylist() == [{"id": number, "mark": "?"}]
    assert list(cas.sql("select 0-? as n from t order by ?, id limit ?", [-3, 9, 1]).to_numpy("n")) == [3]
    moment = "2024-02-29T01:02:03.123456789"
    odd = [np.int32(4), np.datetime64(moment), pd.Timestamp(moment), pd.NaT, float("nan"), -(2**63), b"\x00'"]
    row = cas.sql(f"select {', '.join(f'? as c{n}' for n in range(7))}", odd).to_arrow().to_pylist()[0]
    assert list(row.values()) == [
        4,
        pd.Timestamp(moment),
        pd.Timestamp(moment),
        None,
        None,
        -(2**63),
        b"\x00'",
    ]
    for query, values in [
        ("select * from ?", ["t"]),
        ("select ?", [[1]]),
        ("select ?", "x"),
        ("select 1", [1]),
    ]:
        with pytest.raises(casita.ParameterError):
            cas.sql(query, values)


def test_a_result_lives_as_long_as_any_handle_on_it(cas):
    cas.upload(sales(50), casOut="t")
    column = cas.sql("select * from t").query("id < 5")["id"]
    cas.sql("create table made as select * from t")
    cas.sql("select * from t").promote()
    gc.collect()
    assert column.sum() == 10 and len(cas.tableInfo().TableInfo) == 4
    del column
    gc.collect()
    assert len(cas.tableInfo().TableInfo) == 3
