"""Random queries over every type and its edge values give DuckDB's answers."""

import datetime as dt
import math
from decimal import Context, Decimal
from itertools import chain
from random import Random

import duckdb
import pyarrow as pa
import random_sql
from judge import arrow, duck_with, tuples

import casita
import edge_values
from support import seeds

QUERIES_A_SEED = 50
ELEVEN = Context(prec=11)


def plain(result):
    """Sorted rows, in which equal values of different types look alike."""

    def column(values):
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            return values.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return values

    def value(own):
        if isinstance(own, pa.MonthDayNano):
            own = dt.timedelta(days=30 * own.months + own.days, microseconds=own.nanoseconds // 1000)
        if isinstance(own, float):
            return None if math.isnan(own) else own if math.isinf(own) else Decimal(f"{own:.11g}")
        return own

    rows = tuples(pa.table([column(values) for values in result.columns], result.column_names))
    return sorted(
        ([value(own) for own in row] for row in rows),
        key=lambda row: [(v is None, v or 0) if v is None else (False, v) for v in row],
    )


def are_close(found, expected):
    """Two doubles that differ in their last bits may still round apart."""

    def is_close(own, other):
        are_rounded = all(isinstance(it, Decimal) and len(it.as_tuple().digits) == 11 for it in (own, other))
        return own == other or (are_rounded and own in (other.next_plus(ELEVEN), other.next_minus(ELEVEN)))

    return len(found) == len(expected) and all(map(is_close, chain(*found), chain(*expected)))


def disagreement(sessions, duck, query):
    try:
        expected = plain(duck.sql(random_sql.dialect(query, 1)).to_arrow_table())
    except duckdb.Error as error:
        assert isinstance(error, duckdb.OutOfRangeException | duckdb.ConversionException), (query, error)
        return None
    for session in sessions:
        try:
            found = plain(arrow(session, random_sql.dialect(query, 0)))
        except casita.CASError as error:
            # DuckDB sums in 128 bits. Either may compute a value that the other finds it does not need.
            is_fair = "overflow" in str(error).lower() and any(
                word in query for word in ("64", "i32", "u32", "d30", "tns")
            )
            return None if is_fair else str(error)
        if found != expected and not are_close(found, expected):
            extra = [row for row in found if row not in expected]
            return f"{extra[:3]} for {[row for row in expected if row not in found][:3]}"
    return None


def test_random_queries_give_duckdbs_answers(cas, mpp):
    failures = []
    for seed in seeds(12):
        random = Random(seed)
        tables = {name: edge_values.table(random, random.choice([0, 1, 30, 30, 30, 60])) for name in "ab"}
        duck = duck_with(**{name: random_sql.for_duckdb(rows) for name, rows in tables.items()})
        duck.sql("set timezone = 'UTC'")
        for name, rows in tables.items():
            key = random.choice(rows.column_names)
            layout = random.choice([{}, {"repeat": True}, {"partition": [key]}])
            for session in (cas, mpp):
                session.upload(rows, casOut={"name": name, "replace": True, **layout})
        for query in (random_sql.Writer(random).query() for _ in range(QUERIES_A_SEED)):
            if problem := disagreement([cas, mpp], duck, query):
                failures.append(f"CASITA_SEED={seed}: {random_sql.dialect(query, 0)}\n    {problem}")
    assert not failures, "\n".join(sorted(failures, key=len)[:40])
