"""The planner sees only the columns that a query names, and copies no step. Neither may show in an answer."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from judge import arrow, assert_same, duck_with, rows, tuples

import casita

WIDE = pa.table({f"c{at}": np.arange(12) % (at % 5 + 2) + at for at in range(30)})
OTHER = pa.table(
    {"c3": [3, 4, 99], "d1": [1, 2, 3], "d2": ["a", None, "c"], "d3": [0.5] * 3, "c20": [20] * 3}
)


@pytest.mark.parametrize(
    "query",
    [
        "select * from w where c17 > 18",
        "select c29 + 1 as y, w.* from w",
        "select * except (c9, c20) from w",
        "select * replace (c9 * 2 as c9) from w",
        "select distinct * from w",
        "select * from w order by 8, 1, 2, 3, 4, 5 limit 3",
        "select * from w union select * from w",
        "select o.*, w.c8 from w right join o on w.c3 = o.c3",
        "select w.* from w right join o on w.c3 = o.c3",
        "select count(*) from w natural join o",
        "select c from (select * from o) s (a, b, c, d, e)",
        "with s as (select *, row_number() over (order by c4, c3, c2) n from w) select * from s where n < 3",
    ],
)
def test_unnamed_columns_are_passed_on(any_cas, query):
    any_cas.upload(WIDE, casOut="w")
    any_cas.upload(OTHER, casOut="o")
    found = arrow(any_cas, query)
    expected = duck_with(w=WIDE, o=OTHER).sql(query.replace("except", "exclude")).to_arrow_table()
    assert_same(tuples(found), tuples(expected))
    assert found.column_names == expected.column_names or "count" in query


def test_a_mistake_is_offered_an_unnamed_column(cas):
    cas.upload({name: [1] for name in ("a", "b", "c", "revenue", "x", "y", "z")}, casOut="t")
    with pytest.raises(casita.ParameterError, match="revenue"):
        rows(cas, "select revenu from t")


def test_a_long_chain_of_steps(cas):
    start = pa.table({"k": np.arange(80.0), "x": np.arange(80.0)})
    cas.upload(start, casOut="t0")
    step = "t{1} as (select k, case when k > {0} then x + 1 else x end as x from t{0})"
    steps = ", ".join(step.format(at, at + 1) for at in range(60))
    found = rows(cas, f"with {steps} select k, x from t60 where x > 1 order by k")
    assert found == [(k, k + min(k, 60)) for k in range(1, 80)]


@pytest.mark.parametrize(("function", "start", "expected"), [("sign", "-x", -1), ("upcase", "t", "A")])
def test_fedsql_names_nest(cas, function, start, expected):
    cas.upload({"x": [2.5], "t": ["a"]}, casOut="t")
    assert rows(cas, f"select {f'{function}(' * 30}{start}{')' * 30} as y from t") == [(expected,)]


@pytest.mark.parametrize(
    "query",
    [
        "select * from t where 1 = 0",
        "select * from t where null",
        "select * from t limit 0",
        "select t.* from t where a = 1 and a = 2 order by b",
        "select * from t where a not in (1, null)",
        "select * from (select * from t where a between 5 and 2) x",
        "select y.* from t x join t y on false",
        "select y.* from t x join t y on x.a = y.a and y.a = 1 and y.a = 2",
        "select y.* from t x left join (select * from t where false) y on x.a = y.a",
        "select * from t where exists (select 1 from t where false)",
        "select * from t where a in (select a from t limit 0)",
    ],
)
def test_a_table_whose_rows_cannot_match_keeps_every_column_and_label(any_cas, query):
    t = pa.table({name: [1, 2] for name in "abcdefgh"})
    any_cas.upload_frame(t, casOut="t").alterTable(columns=[{"name": "e", "label": "Fifth"}])
    result = any_cas.sql(query)
    assert result.to_arrow().to_pydict() == duckdb.sql(query).to_arrow_table().to_pydict()
    assert result.columnInfo().ColumnInfo.Label[4] == "Fifth"
