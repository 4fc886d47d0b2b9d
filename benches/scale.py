"""How time and memory grow: ten times the rows, 2,000 columns, and 100 workers."""

import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import casita
import data

BYTES_A_MILLION_ROWS = 66_000_000
PLAIN_WRITE = "a plain write of as many bytes"


def private_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))


def measure(work: Callable[[], object]) -> tuple[float, int]:
    """The seconds that it takes, and the process's most private memory meanwhile."""
    # Or the disk would still be busy with the job before.
    os.sync()
    done, samples = threading.Event(), [private_bytes()]

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(private_bytes())

    (watcher := threading.Thread(target=sample)).start()
    start = time.perf_counter()
    try:
        work()
        return time.perf_counter() - start, max(samples)
    finally:
        done.set()
        watcher.join()


def plain_write(path: Path, millions: int) -> None:
    """What the machine alone does to a job's growth."""
    piece = bytes(BYTES_A_MILLION_ROWS // 250)
    with open(path, "wb", buffering=0) as file:
        file.writelines([piece] * 250 * millions)


def jobs(folder: Path, workers: int, millions: int) -> dict[str, tuple[float, int]]:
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
    found[PLAIN_WRITE] = measure(lambda: plain_write(source, millions))
    source.unlink()
    return found


def medians(folder: Path, workers: int, millions: int) -> dict[str, tuple[float, int]]:
    """Each job's median seconds, and its most private memory, over three rounds."""
    rounds = [jobs(folder, workers, millions) for _ in range(3)]
    return {
        job: (statistics.median(found[job][0] for found in rounds), max(found[job][1] for found in rounds))
        for job in rounds[0]
    }


def report(folder: Path) -> Iterator[str]:
    pl.DataFrame(data.even(1_000_000)).write_csv(folder / "million.csv")
    jobs(folder, 4, 1)
    one, ten, hundred = (medians(folder, 4, millions) for millions in (1, 10, 100))
    many = medians(folder, 100, 10)
    yield "| Job, ms | 1M rows | 10M rows | 100M rows | Private memory | 10M rows, 100 workers |"
    yield "|---|---|---|---|---|---|"
    for job, (seconds, memory) in hundred.items():
        steps = [(ten[job][0], one[job][0]), (seconds, ten[job][0])]
        grown = " | ".join(f"{1000 * after:,.0f} ({after / before:.1f}x)" for after, before in steps)
        rest = " | " if job == PLAIN_WRITE else f"{memory / 1e6:.0f} MB | {1000 * many[job][0]:,.0f}"
        yield f"| {job} | {1000 * one[job][0]:,.0f} | {grown} | {rest} |"
    values = np.random.default_rng(0).integers(0, 1000, (20_000, 2000))
    pl.DataFrame(values).write_csv(folder / "wide.csv")
    with casita.CAS.temporary(4, cache=folder / "cache") as session:
        wide = session.CASTable("wide", groupBy="column_0")
        steps = [
            lambda: session.upload(folder / "wide.csv"),
            session.CASTable("wide").summary,
            wide.partition,
        ]
        load, summary, split = (measure(step)[0] for step in steps)
    times = f"load {load:.2f} s, summary {summary:.2f} s, partition {split:.2f} s"
    yield f"\n2,000 columns, 20,000 rows: {times}."
