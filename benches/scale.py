"""How time and memory grow: ten times the rows, 2,000 columns, and 100 workers."""

import os
import resource
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import casita
import data


class Cost(NamedTuple):
    seconds: float
    user_seconds: float
    """Processor time outside the kernel."""
    private_bytes: float
    """The process's most, meanwhile."""
    disk_bytes: float
    """What was read from the disk, since the system had not kept it in memory."""


def private_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))


def measure(work: Callable[[], object]) -> Cost:
    # Or the disk would still be busy with the job before.
    os.sync()
    done, samples = threading.Event(), [private_bytes()]

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(private_bytes())

    (watcher := threading.Thread(target=sample)).start()
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF)
    try:
        work()
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
        read = 512 * (after.ru_inblock - before.ru_inblock)
        return Cost(seconds, after.ru_utime - before.ru_utime, max(samples), read)
    finally:
        done.set()
        watcher.join()


def jobs(folder: Path, workers: int, millions: int) -> dict[str, Cost]:
    header, rows = (folder / "million.csv").read_bytes().split(b"\n", 1)
    with open(source := folder / "sales.csv", "wb") as file:
        file.writelines([header + b"\n"] + [rows] * millions)
    out = {"copies": 0, "replace": True}
    with casita.CAS.temporary(workers, cache=folder / "cache") as session:
        session.upload(data.customers(), casOut={"name": "customers", "repeat": True})
        sales = session.CASTable("sales")
        found = {"load": measure(lambda: session.upload(source, casOut=out))}
        source.unlink()
        found["summary"] = measure(lambda: sales.summary(inputs=["qty", "price", "discount"]))
        found["join"] = measure(lambda: session.execDirect(data.JOIN))
        found["partition"] = measure(lambda: sales.with_params(groupBy="customer").partition(casOut=out))
    return found


def medians(folder: Path, workers: int, millions: int) -> dict[str, Cost]:
    rounds = [jobs(folder, workers, millions) for _ in range(3)]
    figures = {job: zip(*(found[job] for found in rounds), strict=True) for job in rounds[0]}
    return {job: Cost(*map(statistics.median, each)) for job, each in figures.items()}


def report(folder: Path) -> Iterator[str]:
    pl.DataFrame(data.even(1_000_000)).write_csv(folder / "million.csv")
    jobs(folder, 4, 1)
    sizes = {millions: medians(folder, 4, millions) for millions in (1, 10, 100)}
    yield "| Job | Rows | ms | Growth | Growth outside the kernel | Private MB | MB read from disk |"
    yield "|---|---|---|---|---|---|---|"
    for job in sizes[1]:
        for millions, costs in sizes.items():
            cost, growth = costs[job], " | "
            if millions > 1:
                less = sizes[millions // 10][job]
                user_growth = cost.user_seconds / max(less.user_seconds, 1e-3)
                growth = f"{cost.seconds / less.seconds:.1f}x | {user_growth:.1f}x"
            memory = f"{cost.private_bytes / 1e6:.0f} | {cost.disk_bytes / 1e6:,.0f}"
            yield f"| {job} | {millions}M | {1000 * cost.seconds:,.0f} | {growth} | {memory} |"
    many = ", ".join(f"{job} {cost.seconds:.2f} s" for job, cost in medians(folder, 100, 10).items())
    yield f"\n100 workers, 10 million rows: {many}."
    values = np.random.default_rng(0).integers(0, 1000, (20_000, 2000))
    pl.DataFrame(values).write_csv(folder / "wide.csv")
    with casita.CAS.temporary(4, cache=folder / "cache") as session:
        wide = session.CASTable("wide", groupBy="column_0")
        steps = [
            lambda: session.upload(folder / "wide.csv"),
            session.CASTable("wide").summary,
            wide.partition,
        ]
        load, summary, split = (measure(step).seconds for step in steps)
    times = f"load {load:.2f} s, summary {summary:.2f} s, partition {split:.2f} s"
    yield f"\n2,000 columns, 20,000 rows: {times}."
