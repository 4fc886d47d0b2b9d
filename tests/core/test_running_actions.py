"""Seeing and stopping what runs, and the log of changes."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import casita
from dask_clusters import wait_until
from support import python_command, sales

ENDLESS_APPEND = """
    import itertools, sys, time, casita, pyarrow as pa
    batch = pa.record_batch({"id": range(1000)})
    batches = (time.sleep(0.002) or batch for _ in itertools.count())
    session = casita.CAS(sys.argv[1], maxTableMem="16K")
    try:
        session.append(source=pa.RecordBatchReader.from_batches(batch.schema, batches), target="t")
    except casita.CancelledError as error:
        print(error, len(session.CASTable("t")))
"""


def command(session, *arguments):
    line = [sys.executable, "-m", "casita", *arguments, "--root", str(session.root)]
    return subprocess.run(line, capture_output=True, text=True, timeout=120)


def running(session):
    return session.listActions().records("Actions")


@contextlib.contextmanager
def endless_append(session):
    session.upload({"id": [1]}, casOut={"name": "t", "promote": True})
    with subprocess.Popen(
        python_command(ENDLESS_APPEND, session.root), stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            wait_until(lambda: session.cache.usage().Usage.Purpose.eq("temp").any())
            yield child
        finally:
            child.kill()


def test_ps_shows_an_action_and_its_waiter_and_kill_stops_it(cas):
    assert "No action is running" in command(cas, "ps").stdout
    with ThreadPoolExecutor() as pool, endless_append(cas) as child:
        waiter = pool.submit(cas.append, source={"id": [2]}, target="t")
        wait_until(lambda: any(action["WaitsFor"].startswith("its turn") for action in running(cas)))
        first, second = json.loads(command(cas, "ps", "--json").stdout)
        assert (first["PID"], first["Action"], first["Table"]) == (child.pid, "table.append", "T")
        assert second["PID"] == os.getpid() and second["WaitsFor"].endswith(f"process {child.pid}")
        assert first["Seconds"] > second["Seconds"] > 0 and first["ID"] in command(cas, "ps").stdout
        assert command(cas, "kill", first["ID"]).returncode == 0
        assert "stopped, by `casita kill`" in child.stdout.read() and waiter.result().rowsAppended == 1
    assert cas.CASTable("t").to_arrow()["id"].to_pylist() == [1, 2] and running(cas) == []
    again = command(cas, "kill", first["ID"])
    assert again.returncode == 1 and "No running action" in again.stderr
    assert list((cas.root / "sessions").glob("*.stop")) == []


def test_a_dead_process_runs_nothing(cas):
    with endless_append(cas):
        assert len(running(cas)) == 1
    assert running(cas) == []


def test_action_timeout_stops_uploads_and_queries_and_changes_nothing(any_cas):
    any_cas.upload(sales(200_000), casOut="t")
    any_cas.setSessOpt(actionTimeout=0.2)
    batch = sales(1000).to_batches()[0]
    endless = pa.RecordBatchReader.from_batches(batch.schema, itertools.repeat(batch))
    slow = "update t set qty = (select sum(a.qty * b.price) from t a, t b where a.id + b.id > 5)"
    for action in (lambda: any_cas.upload(endless, casOut="u"), lambda: any_cas.sql(slow)):
        with pytest.raises(casita.CancelledError, match="after 0.2 seconds.*actionTimeout"):
            action()
    any_cas.setSessOpt(actionTimeout=0)
    assert list(any_cas.tableInfo().TableInfo.Name) == ["T"] and len(any_cas.CASTable("t").versions()) == 1


def test_the_log_has_each_change_to_a_global_table(cas):
    cas.sessionName("nightly")
    table = cas.upload_frame(sales(10), casOut={"name": "t", "keepVersions": 1})
    table.append(sales(1))
    table.promote()
    cas.sql("delete from t where id = 3")
    table.rebalance()
    table.restore(version=2)
    table.dropTable()
    log = json.loads(command(cas, "log", "t", "--json").stdout)
    assert [(change["Action"], change["Version"], change["Rows"]) for change in log] == [
        ("table.promote", 2, 11),
        ("fedSql.execDirect", 3, 10),
        ("table.restore", 4, 11),
        ("table.dropTable", 4, None),
    ]
    assert {(change["PID"], change["Session"]) for change in log} == {(os.getpid(), "nightly")}
    assert "table.restore" in command(cas, "log").stdout and cas.changeLog(name="other").ChangeLog.empty


def test_the_log_and_the_batches_are_bounded():
    with casita.CAS.temporary() as session:
        table = session.upload_frame({"id": [0]}, casOut={"name": "t", "promote": True})
        one = session.upload_frame({"id": [1]})
        for batch in range(10_001):
            table.append(one, batchId=batch)
        assert list(session.changeLog().ChangeLog.Version) == list(range(3, 10_003))
        assert [table.append(one, batchId=batch).rowsAppended for batch in (1, 0)] == [0, 1]
