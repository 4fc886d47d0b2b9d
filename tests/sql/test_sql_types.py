"""Values that SQL keeps exact, and statements that it must run. The oracle covers their combinations."""

import datetime as dt
import threading
from decimal import Decimal

import pyarrow as pa
import pytest
from judge import arrow, tuples

import casita


def rows(session, query):
    return tuples(arrow(session, query))


def test_decimals_compare_exactly(any_cas):
    amounts = pa.array([Decimal("516.06"), Decimal("2048.57")], pa.decimal128(12, 2))
    any_cas.upload({"amount": amounts, "rate": [516.06, 1e300]}, casOut="t")
    for condition in (
        "amount = 516.06",
        "amount in (516.06, 1)",
        "amount = rate",
        "amount between 516.06 and 516.06",
    ):
        assert rows(any_cas, f"select amount from t where {condition}") == [(Decimal("516.06"),)], condition


def test_narrow_integers_widen_and_wide_ones_overflow(any_cas):
    any_cas.upload({"n": pa.array([50_000] * 2, pa.int32()), "big": [2**62] * 2}, casOut="t")
    assert rows(any_cas, "select n * n from t limit 1") == [(2_500_000_000,)]
    for value in ("big * 2", "big + big", "sum(big)"):
        with pytest.raises(casita.CASError, match="(?i)overflow"):
            rows(any_cas, f"select {value} from t")


def test_now_is_an_instant(cas):
    now = dt.datetime.now(dt.UTC)
    moments = pa.array(
        [now - dt.timedelta(hours=1), now + dt.timedelta(hours=1)], pa.timestamp("us", "Asia/Tokyo")
    )
    cas.upload({"id": [1, 2], "at": moments}, casOut="t")
    assert rows(cas, 'select id from t where "at" < now()') == [(1,)]


def test_the_last_day_works_beside_timestamps(cas):
    cas.upload({"until": [dt.date(9999, 12, 31)], "seen": pa.array([0], pa.timestamp("ns"))}, casOut="t")
    query = """select cast(until as timestamp) from t
        where until > seen and until > timestamp '9999-12-30 00:00:00'"""
    assert rows(cas, query) == [(dt.datetime(9999, 12, 31),)]


@pytest.mark.parametrize(
    "query",
    [
        "select count(*) from t group by x",
        "select distinct count(*) over (partition by x) from t",
        "select sum(case x when 0 then 1 end) from t",
        "select 3 - max(place) from (select dense_rank() over (order by x) as place from t) r",
        "select count(*) / 2 from t a join t b on a.x = b.x",
    ],
)
def test_the_two_zeros_are_one_value(any_cas, query):
    any_cas.upload({"x": [0.0, -0.0]}, casOut="t")
    assert rows(any_cas, query) == [(2,)]


def test_rollup_under_distinct_and_union(any_cas):
    any_cas.upload({"k": ["a", "b", "b"]}, casOut="t")
    rollup = "select k, count(*) as n from t group by rollup(k)"
    for query in (rollup.replace("select", "select distinct"), f"{rollup} union {rollup}"):
        assert set(rows(any_cas, query)) == {("a", 1), ("b", 2), (None, 3)}


def test_a_correlated_look_up(any_cas):
    any_cas.upload({"id": [1, 2, 3]}, casOut="orders")
    any_cas.upload({"id": [1, 2, 2], "name": ["ann", "bob", "cy"]}, casOut="people")
    query = "select (select name from people p where p.id = o.id) from orders o where id {} 2 order by id"
    assert rows(any_cas, query.format("<>")) == [("ann",), (None,)]
    with pytest.raises(casita.CASError, match="more than one row"):
        rows(any_cas, query.format("="))


def test_a_join_may_repeat_a_long_text(cas):
    cas.upload({"k": [1], "text": ["x" * 300_000]}, casOut="one")
    cas.upload({"k": [1] * 8000, "n": range(8000)}, casOut="many")
    assert rows(cas, "select count(*) from one join many using (k) where length(text) > n") == [(8000,)]


@pytest.mark.parametrize(
    "query",
    [
        "select " + "(" * 490 + "x" + ")" * 490 + " from t",
        "select x" + " + 0" * 490 + " from t",
        "select x from " + "(select distinct x from " * 499 + "t" + ") s" * 499,
        "select " + "case when x > 0 then " * 490 + "x" + " end" * 490 + " from t",
        "select " + "abs(" * 120 + "x" + ")" * 120 + " from t",
    ],
    ids=["brackets", "operators", "selects", "cases", "calls"],
)
def test_deep_nesting_runs_on_a_small_stack(mpp, query):
    mpp.upload({"x": [7]}, casOut="t")
    found, usual = [], threading.stack_size(512 << 10)
    thread = threading.Thread(target=lambda: found.extend(rows(mpp, query)))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert found == [(7,)]


@pytest.mark.parametrize(
    "query",
    [
        "select x + s from t",
        "select sum(s) from t",
        "select substr(x, s, s, s) from t",
        "select cast(s as integer) from t",
        "select x from t where exists (select 1 from t u where u.x > t.x limit 1 offset 1)",
        "select x from t union select x, s from t",
        "select s from t group by x",
        "select list + 1 from t",
        "select max(sum(x)) from t",
        "select x from t where sum(x) > 1",
        "select x from t order by row_number() over (order by max(x))",
    ],
)
def test_no_message_shows_rusts_debug_text(cas, query):
    cas.upload({"x": [1], "s": ["a"], "list": [[1]]}, casOut="t")
    with pytest.raises(casita.CASError) as raised:
        rows(cas, query)
    assert not [
        mark for mark in ("{ ", "Some(", "None", "Utf8", "Int64", "Column(") if mark in str(raised.value)
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("sign(-n)", -1),
        ("ceiling(n / 2)", 4),
        ("mod(n, 4)", 3),
        ("n << 40", 7 << 40),
        ("-n >> 70", -1),
        ("trunc(big)", 2**60 + 1),
        ("big = 1152921504606846976.0", False),
        ("round(amount * 1.5, 2)", 1.01),
        ("day + took", dt.datetime(2024, 3, 2, 12)),
        ("case when n > 0 then day else '2020-01-01' end", dt.date(2024, 3, 1)),
        ("cast(zoned as timestamp)", dt.datetime(1970, 1, 1, 9)),
        ("coalesce(coalesce(coalesce(nullif(n, 7), null), nullif(n, 7)), 2)", 2),
    ],
)
def test_a_value_is_exact(cas, value, expected):
    table = {
        "n": pa.array([7], pa.int8()),
        "big": [2**60 + 1],
        "amount": pa.array([Decimal("0.67")], pa.decimal128(9, 2)),
        "day": [dt.date(2024, 3, 1)],
        "took": [dt.timedelta(hours=36)],
        "zoned": pa.array([0], pa.timestamp("us", "Asia/Tokyo")),
    }
    cas.upload(table, casOut="t")
    assert rows(cas, f"select {value} from t") == [(expected,)]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("n << 62", "(?i)overflow"),
        ("to_char(now(), 'YYYY-MM-DD')", "%Y-%m-%d"),
        ("lag(n, n) over (order by n)", "constant"),
        ("cast(" * 9 + "n" + " between 0 and 9 as int)" * 9, "8 BETWEENs"),
        ("case when n > 0 then " * 501 + "n" + " end" * 501, "deep"),
    ],
    ids=["shift", "pattern", "offset", "betweens", "cases"],
)
def test_what_would_be_misread_is_refused(cas, value, words):
    cas.upload({"n": [7]}, casOut="t")
    with pytest.raises(casita.CASError, match=words):
        rows(cas, f"select {value} from t")


def test_a_computed_nan_is_null_after_a_join(any_cas):
    any_cas.upload({"k": range(50), "x": [4.0] * 50}, casOut="t")
    computed = "select sqrt(x) * cast('NaN' as double) n, k from t"
    assert rows(any_cas, f"select count(n), count(*) from ({computed}) a join t b on a.k = b.k") == [(0, 50)]


def test_a_moving_frame_forgets_a_large_value(any_cas):
    any_cas.upload({"id": range(7), "x": [1e20, 1, 2, float("inf"), 3, 5, 9]}, casOut="t")
    frame = "over (order by id rows 1 preceding)"
    found = rows(any_cas, f"select sum(x) {frame}, var_pop(x) {frame} from t order by id")
    assert [found[2], *found[5:]] == [(3, 0.25), (8, 1), (14, 4)]


def test_a_union_of_times_keeps_the_finer_unit(cas):
    fine = dt.time(2, 0, 0, 500_000)
    cas.upload({"coarse": pa.array([dt.time(1)], pa.time32("s")), "fine": [fine]}, casOut="t")
    assert sorted(rows(cas, "select coarse from t union select fine from t")) == [(dt.time(1),), (fine,)]


def test_calls_that_differ_only_by_a_cast_are_told_apart(any_cas):
    any_cas.upload({"k": [1, 1], "x": [1.25, 1.125]}, casOut="t")
    assert rows(any_cas, "select sum(x), sum(cast(x as int)) from t having max(x) > max(cast(x as int))") == [
        (2.375, 2)
    ]
    ranks = "select rank() over (order by x) as a, rank() over (order by cast(x as int)) from t order by a"
    assert rows(any_cas, ranks) == [(1, 1), (2, 1)]
    assert rows(
        any_cas, "select sum(cast(sum(x) as int)) over (partition by cast(k as int)) from t group by k"
    ) == [(2,)]
