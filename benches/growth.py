"""How processor time grows with ten times the columns, the workers or a query's length."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import casita

MOST_GROWTH = 12
OUT = {"name": "out", "replace": True, "copies": 0}
Jobs = dict[str, Callable[[], object]]


def wide_jobs(session: casita.CAS, columns: int) -> Jobs:
    rows = {f"x{at}": np.arange(100.0) + at for at in range(columns)}
    table, names = session.upload_frame(rows, casOut="t"), list(rows)
    rows = table.to_arrow()
    for kind in ("csv", "parquet", "arrow"):
        table.save(name=f"t.{kind}", replace=True)
    changes = [{"var": name, "value": f"{name} + 1"} for name in names]
    return {
        "upload": lambda: session.upload(rows, casOut=OUT),
        "load CSV": lambda: session.loadTable("t.csv", casOut=OUT),
        "load Parquet": lambda: session.loadTable("t.parquet", casOut=OUT),
        "load a saved table": lambda: session.loadTable("t.arrow", casOut=OUT),
        "save as Parquet": lambda: table.save(name="u.parquet", replace=True),
        "append": lambda: session.append(source="t", target="out"),
        "update one column": lambda: table.update(set=changes[:1]),
        "update every column": lambda: table.update(set=changes),
        "columnInfo": table.columnInfo,
        "fetch every column by name": lambda: table.fetch(fetchVars=names),
        "summary of every column by name": lambda: table.summary(inputs=names),
        "partition": lambda: table.with_params(groupBy="x0").partition(casOut=OUT),
        "DATA step": lambda: session.runCode("data out; set t; y = x0 + 1; run;"),
        "SELECT *": lambda: session.execDirect("select * from t where x0 > 1", casOut=OUT),
        "SELECT one column": lambda: session.execDirect("select sum(x1) from t"),
    }


def worker_jobs(session: casita.CAS, _workers: int) -> Jobs:
    numbers = np.arange(50_000.0)
    table = session.upload_frame({"k": numbers, "x": numbers}, casOut="t")
    wide = session.upload_frame({f"x{at}": numbers[:1000] ** (at % 3) for at in range(500)}, casOut="wide")
    return {
        "shuffle": lambda: table.shuffle(casOut=OUT),
        "partition": lambda: table.with_params(groupBy="k").partition(casOut=OUT),
        "join": lambda: session.execDirect("select count(*) from t a join t b on a.k = b.x"),
        "correlation": wide.correlation,
    }


def query_jobs(session: casita.CAS, length: int) -> Jobs:
    session.upload({"k": np.arange(20.0), "x": np.arange(20.0)}, casOut="t0")
    step = "t{1} as (select k, case when k = {0} then x + 1 else x end as x from t{0})"
    steps = ", ".join(step.format(at, at + 1) for at in range(length))

    def nested(call: str) -> str:
        before, after = call.split("x")
        return f"select {before * length}x{after * length} from t0"

    queries = {
        "chained WITH": f"with {steps} select * from t{length} where x > 1",
        "nested abs": nested("abs(x)"),
        "nested coalesce": nested("coalesce(x + k, 1)"),
        "nested CASE": nested("case when k > 1 then x else k end"),
        "UNION ALL": " union all ".join(["select x from t0"] * length),
    }
    return {name: lambda query=query: session.execDirect(query) for name, query in queries.items()}


def processor_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def report(folder: Path, only: str = "") -> Iterator[str]:
    yield "| Of | Job | ms | At ten times, ms | Growth |\n|---|---|---|---|---|"
    for unit, size, jobs in [
        ("columns", 1000, wide_jobs),
        ("workers", 4, worker_jobs),
        ("steps", 12, query_jobs),
    ]:
        costs = []
        for count in (size, 10 * size):
            with casita.CAS(folder / f"{unit}{count}", workers=count if unit == "workers" else 1) as session:
                chosen = {
                    name: work for name, work in jobs(session, count).items() if only in f"{unit} {name}"
                }
                costs.append({name: 1000 * processor_seconds(work) for name, work in chosen.items()})
        for name, less in costs[0].items():
            more = costs[1][name]
            missed = ", **missed**" if more > MOST_GROWTH * less else ""
            yield f"| {size:,} {unit} | {name} | {less:,.0f} | {more:,.0f} | {more / less:.1f}x{missed} |"
