"""Several threads and processes on one root, and processes that are killed."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import casita
from support import assert_ledger_equals_files, cache_bytes, python_command, run_python, sales

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_two_hundred_kills_lose_no_acknowledged_change(tmp_path):
    # In a fresh interpreter, where forking a writer takes a millisecond.
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("kill_writers.py"), tmp_path, "200"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 200, "the writers were killed too soon to change anything"


def test_a_dead_sessions_tables_are_cleared_before_a_quota_error(make_cas):
    session = make_cas(quota="100K")
    code = """
        import sys, os, casita, numpy as np
        s = casita.CAS(sys.argv[1])
        s.upload({"x": np.zeros(10_000)})
        os.kill(os.getpid(), 9)
    """
    assert subprocess.run(python_command(code, session.root)).returncode == -signal.SIGKILL
    assert len(list(session.root.glob("cache/*/*"))) == 1
    assert len(session.upload_frame({"x": np.zeros(10_000)})) == 10_000


REMOVE_WORKER2 = """
    import sys, os, signal, casita
    s, other = casita.CAS(sys.argv[1]), casita.CAS(sys.argv[1])

    def meanwhile(*_):
        probe = other.upload_frame({"x": [1, 2]}, casOut={"name": "probe", "replace": True})
        if list(probe.tableDetails(level="node").TableDetails.Rows) == [1, 1]:
            return signal.setitimer(signal.ITIMER_REAL, 0.01)
        exec(sys.argv[2])

    signal.signal(signal.SIGALRM, meanwhile)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    s.removeNode("worker2")
"""


@pytest.fixture
def slow_to_drain(make_cas):
    session = make_cas(workers=2, maxTableMem="2K")
    session.upload({"x": np.arange(200_000)}, casOut={"name": "t", "copies": 0, "promote": True})
    return session


def test_a_worker_stays_if_the_process_that_removes_it_is_killed(slow_to_drain):
    killed = subprocess.run(python_command(REMOVE_WORKER2, slow_to_drain.root, "os.kill(os.getpid(), 9)"))
    assert killed.returncode == -signal.SIGKILL
    table = slow_to_drain.upload_frame({"x": [1, 2]}, casOut={"copies": 1})
    slow_to_drain.failNode("worker1")
    assert list(table.to_numpy("x")) == [1, 2]


def test_a_removal_keeps_what_a_worker_took_after_it_was_added_again(slow_to_drain):
    add = (
        "other.addNode('worker2'); other.upload({'x': [1, 2]}, casOut=dict(name='u', copies=0, promote=True))"
    )
    run_python(REMOVE_WORKER2, slow_to_drain.root, add)
    assert list(slow_to_drain.CASTable("u").to_numpy("x")) == [1, 2]
    assert list(slow_to_drain.CASTable("u").tableDetails(level="node").TableDetails.Node) == ["worker1"]


def test_a_forked_child_does_not_keep_its_dead_parent_alive(tmp_path):
    code = """
        import sys, os, time, casita
        s = casita.CAS(sys.argv[1])
        s.upload({"x": [1.0]})
        ready, tell = os.pipe()
        if os.fork() == 0:
            os.write(tell, b".")
            sys.stdin.read()
            os._exit(0)
        os.read(ready, 1)
        os.kill(os.getpid(), 9)
    """
    with subprocess.Popen(python_command(code, tmp_path), stdin=subprocess.PIPE) as parent:
        parent.wait()
        with casita.CAS(tmp_path) as session:
            assert cache_bytes(session) == 0


def read_until(root, stop, reads):
    with casita.CAS(root) as session:
        while not stop.is_set():
            values = session.CASTable("t").to_numpy("x")
            assert np.array_equal(values, np.tile(np.arange(1000) + values[0], len(values) // 1000))
            reads.value += 1


def test_readers_never_see_a_table_absent_or_torn(make_cas):
    writer, fork = make_cas(workers=3, maxTableMem="2K"), multiprocessing.get_context("fork")
    writer.upload({"x": np.arange(1000)}, casOut={"name": "t", "promote": True})
    stop, counts = fork.Event(), [fork.Value("i", 0) for _ in range(8)]
    readers = [fork.Process(target=read_until, args=(writer.root, stop, count)) for count in counts]
    for reader in readers:
        reader.start()
    try:
        for version in range(12):
            staged = writer.upload_frame(
                {"x": np.arange(1000) + version}, casOut={"name": "s", "replace": True}
            )
            staged.promote(target="t", replace=True, drop=False)
            writer.append(source=staged, target="t")
            (writer.removeNode if version % 2 else writer.addNode)("spare")
            writer.rebalance("t")
    finally:
        stop.set()
        for reader in readers:
            reader.join()
    assert [reader.exitcode for reader in readers] == [0] * 8
    assert all(count.value > 0 for count in counts)


def append_many(table, first):
    for value in range(first, first + 40):
        rows = table.session.upload_frame({"x": [value]})
        table.session.append(source=rows, target=table)
    return len(table)


@pytest.mark.parametrize("how", ["fork", "spawn", "threads"])
def test_concurrent_appends_lose_nothing(make_cas, how):
    table = make_cas(workers=2).upload_frame({"x": [-1]}, casOut={"name": "t", "promote": True})
    if how == "threads":
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(append_many, [table] * 2, [0, 40]))
    else:
        with multiprocessing.get_context(how).Pool(2) as pool:
            pool.starmap(append_many, [(table, 0), (table, 40)])
    assert sorted(table.to_numpy("x")) == list(range(-1, 80))


def test_a_forked_child_keeps_views_and_opens_its_own_session(cas):
    table = cas.upload_frame(sales(200_000), casOut={"name": "t", "promote": True})
    view = table.to_numpy("id")

    def child():
        assert view.sum() == sum(range(200_000))
        with pytest.raises(casita.CASError, match="fork"):
            len(table)
        cas.close()
        with casita.CAS(cas.root) as own:
            assert len(own.CASTable("t", groupBy="region").partition().casTable) == 200_000

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert (process.exitcode, len(table)) == (0, 200_000)


def test_processes_may_create_a_root_at_the_same_time(tmp_path):
    code = (
        "import sys, casita; casita.CAS(sys.argv[1], workers=2).upload({'x': [1]}, casOut={'promote': True})"
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run_python(code, tmp_path), range(4)))
    with casita.CAS(tmp_path) as session:
        assert len(session.tableInfo().TableInfo) == 4
        assert_ledger_equals_files(session)
