"""Dask workers are killed, frozen and restarted."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow.csv
import pytest

import casita
from dask_clusters import wait_until
from support import assert_ledger_equals_files, by_id, details, sales

SALES = sales(60_000)
SMALL = SALES.slice(0, 10_000)


def workers_of(session):
    return sorted(session.listNodes().nodelist["name"][1:])


def during(session, action, folder, mishap):
    """Runs an action, with a mishap as soon as it writes a file in a worker's folder."""
    before, turn, struck = set(os.listdir(folder)), threading.Lock(), threading.Event()

    def strike():
        with turn:
            if not struck.is_set() and set(os.listdir(folder)) - before:
                mishap()
                struck.set()
        return struck.is_set()

    # This thread usually strikes in the middle of a task. If it is late, the task's end does.
    call = session._cluster.call
    session._cluster.call = lambda *request: (call(*request), strike())[0]
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(action)
        wait_until(lambda: running.done() or strike())
        result = running.result(timeout=120)
    assert struck.is_set()
    return result


@pytest.mark.parametrize("action", ["load", "partition", "join", "rebalance"])
def test_a_worker_is_killed_during(action, on_dask, dask_processes, src):
    s, out = on_dask, {"name": "out", "copies": 1}
    s.setSessOpt(maxTableMem="128K")
    pyarrow.csv.write_csv(SALES, src / "sales.csv")
    if action == "rebalance":
        s.removeNode("worker2")
    table = s.upload_frame(SALES, casOut={"name": "sales", "copies": 1})
    if action == "rebalance":
        s.addNode()
    join = "select a.id, b.region, a.customer, b.qty, a.price from sales a join sales b on a.id = b.id"
    run = {
        "load": lambda: s.loadTable("sales.csv", caslib="src", casOut=out).casTable,
        "partition": lambda: table.with_params(groupBy="customer").partition(casOut=out).casTable,
        "join": lambda: s.execDirect(join, casOut=out).casTable,
        "rebalance": lambda: (table.rebalance(), table)[1],
    }[action]
    pid = dask_processes.pid_of(s, "worker2")
    result = during(s, run, s.root / "cache" / "worker2", lambda: dask_processes.kill(pid))
    assert workers_of(s) == ["worker1", "worker3"]
    assert by_id(result).cast(SALES.schema) == SALES
    dask_processes.resize(3)
    assert workers_of(s) == ["worker1", "worker2", "worker3"]
    assert s.cache.verify().Problems.empty
    assert by_id(result).cast(SALES.schema) == SALES


def test_blocks_with_no_copy_are_lost_until_their_worker_returns(on_dask, dask_processes):
    s = on_dask
    lone, dropped, changed = (s.upload_frame(SMALL, casOut={"copies": copies}) for copies in (0, 1, 1))
    rows = lone.to_arrow()
    dask_processes.kill(dask_processes.pid_of(s, "worker3"))
    with pytest.raises(casita.DataLossError, match="worker3.*Restart"):
        lone.to_arrow()
    dropped.dropTable()
    changed.with_params(where="id < 9000").update(set=[{"var": "qty", "value": "0"}])
    repeated = s.upload_frame(SMALL, casOut={"repeat": True})
    dask_processes.resize(3)
    assert lone.to_arrow() == rows
    assert (
        by_id(changed)
        == duckdb.sql("select * replace (if(id < 9000, 0, qty) as qty) from SMALL").to_arrow_table()
    )
    assert list(details(repeated, "node")["Rows"]) == [10_000] * 3
    assert s.cache.verify().Problems.empty


def test_a_restarted_cluster_keeps_its_tables_however_slowly_it_starts(on_dask, dask_processes, make_cas):
    table = on_dask.upload_frame(SMALL, casOut={"name": "kept", "copies": 0, "promote": True})
    on_dask.upload(SMALL, casOut="unpromoted")
    rows = table.to_arrow()
    dask_processes.resize(0)
    on_dask.close()
    dask_processes.resize(1)
    s = make_cas(on_dask.root, cluster=dask_processes.client, autoBalance=True)
    with pytest.raises(casita.DataLossError):
        s.CASTable("kept").to_arrow()
    dask_processes.start()
    dask_processes.start()
    late = make_cas(on_dask.root, cluster=dask_processes.address, workers=3)
    assert late.CASTable("kept").to_arrow() == s.CASTable("kept").to_arrow() == rows
    assert set(s.cache.usage().Usage["Name"]) == {"KEPT"}
    assert_ledger_equals_files(s)


def test_a_worker_with_an_empty_disk_is_a_new_one(make_cas, dask_processes):
    s = make_cas(cluster=dask_processes.resize(3).client, autoBalance=True)
    table = s.upload_frame(SMALL)
    dask_processes.kill(dask_processes.pid_of(s, "worker1"))
    shutil.rmtree(s.root / "cache" / "worker1")
    dask_processes.resize(3)
    assert workers_of(s) == ["worker2", "worker3", "worker4"]
    assert details(table)["Skew"] < 1.1
    s.failNode("worker2")
    assert by_id(table) == SMALL


def test_a_nanny_restarts_a_worker_as_itself(make_cas, dask_processes):
    dask_processes.resize(2).cluster.scale(1)
    try:
        s = make_cas(cluster=dask_processes.client, workers=3)
        table = s.upload_frame(SMALL, casOut={"copies": 0})
        [nanny] = dask_processes.cluster.workers.values()
        old = nanny.worker_address
        os.kill(nanny.pid, signal.SIGKILL)
        listed = dask_processes.cluster.scheduler.workers
        wait_until(lambda: old not in listed and len(listed) == 3)
        assert workers_of(s) == ["worker1", "worker2", "worker3"]
        assert by_id(table) == SMALL
        s.close()
    finally:
        dask_processes.cluster.scale(0)
        dask_processes.resize(2)


def test_a_frozen_worker_is_left_when_the_scheduler_gives_up(on_dask, dask_processes):
    table, pid = on_dask.upload_frame(SMALL), dask_processes.pid_of(on_dask, "worker1")
    address, cluster = on_dask.listNodes().nodelist["Address"][1], dask_processes.cluster
    os.kill(pid, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(1) as thread:
            reading = thread.submit(by_id, table)
            with pytest.raises(TimeoutError):
                reading.result(timeout=0.5)
            # As Dask does by itself, after distributed.scheduler.worker-ttl.
            cluster.sync(cluster.scheduler.remove_worker, address, close=False, stimulus_id="test")
            assert reading.result(timeout=60) == SMALL
    finally:
        dask_processes.kill(pid)
    on_dask.close()


def test_an_upsert_and_its_versions_outlive_a_killed_worker(on_dask, dask_processes):
    s, new = on_dask, sales(60_000, seed=1, first_id=30_000)
    table = s.upload_frame(SALES, casOut={"name": "t", "keepVersions": 1, "maxMemSize": "128K"})
    folder, pid = s.getCacheInfo().diskCacheInfo["path"][0], dask_processes.pid_of(s, "worker1")
    done = during(s, lambda: table.upsert(new, on="id"), folder, lambda: dask_processes.kill(pid))
    assert (done.rowsUpdated, done.rowsInserted) == (30_000, 30_000) and by_id(table)[30_000:] == new
    table.restore(version=1)
    assert by_id(table) == SALES
    dask_processes.resize(3)
    wait_until(lambda: len(workers_of(s)) == 3)
