"""A shared matrix of 800 MB: making it, finding it, and what eight processes hold between them."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import casita
from race import Race, Runner

ROWS, COLUMNS, PROCESSES = 5_000_000, 20, 8


def proportional_bytes() -> int:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def fit(table: casita.CASTable, everyone, turn, results) -> None:
    np.linalg.solve(np.eye(2), np.ones((500, 2)).T @ np.ones(500))
    len(table)
    everyone.wait()
    before = proportional_bytes()
    everyone.wait()
    with turn:
        start = time.perf_counter()
        x = table.to_numpy(shared=True)
        seconds = time.perf_counter() - start
    everyone.wait()
    products = x.T @ x
    np.linalg.solve(products[1:, 1:], products[1:, 0])
    everyone.wait()
    results.put((seconds, proportional_bytes() - before))
    everyone.wait()


def races(folder: Path) -> Iterator[Race]:
    random = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{at}": random.random(ROWS) for at in range(COLUMNS)})
    with casita.CAS(folder / "root", workers=4) as session:
        table = session.upload_frame(frame, casOut={"name": "t", "promote": True, "copies": 0})

        def save() -> np.ndarray:
            np.save(folder / "x.npy", frame.to_numpy(order="c"))
            return np.load(folder / "x.npy", mmap_mode="r")

        def unsaved(x: np.ndarray) -> float:
            (folder / "x.npy").unlink()
            return x.sum()

        def retired(x: np.ndarray) -> float:
            table.alterTable(label=str(time.time()))
            return x.sum()

        own = Runner(lambda: table.to_numpy(shared=True), retired)
        yield Race("Build a shared matrix", 1.0, {"casita": own, "Polars and np.save": Runner(save, unsaved)})

        size, spawn = table.to_numpy(shared=True).nbytes, multiprocessing.get_context("spawn")
        shared = (table, spawn.Barrier(PROCESSES), spawn.Lock(), results := spawn.Queue())
        # More threads than cores would spend their time waiting for each other.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        processes = [spawn.Process(target=fit, args=shared) for _ in range(PROCESSES)]
        for process in processes:
            process.start()
        seconds, held = zip(*(results.get() for _ in processes), strict=True)
        for process in processes:
            process.join()
        share, median = sum(held) / size, 1000 * statistics.median(seconds)
        print(f"\n{PROCESSES} processes that fit on it gain {share:.3f} times its size between them.")
        print(f"Each gets it in {median:.2f} ms, and the slowest in {1000 * max(seconds):.2f}.")
