"""The plugin, as a project of someone else's sees it."""

import os
import subprocess
import sys
from importlib import metadata

import pytest

PROJECT = """
import os, subprocess, sys
import casita, pytest

pytestmark = pytest.mark.cas(maxTableMem="1M")

def workers(session):
    return session.getSessOpt("nWorkers").nWorkers

@pytest.mark.parametrize("turn", range(4))
def test_each_test_starts_empty(cas, turn):
    assert workers(cas) == 1 and cas.cache.usage().records("Usage") == []
    cas.upload({"x": [1.0]}, casOut={"name": "t", "promote": True})

@pytest.mark.cas(workers=3)
def test_marks_add_up_and_sessions_share_the_root(cas, cas_factory):
    cas.upload({"x": [1.0, 2.0]}, casOut={"name": "t", "promote": True})
    cas.close()
    other = cas_factory(metrics=True)
    assert workers(other) == 3 and len(other.CASTable("t")) == 2
    assert other.getSessOpt("maxTableMem").maxTableMem == 1 << 20
    assert other.getSessOpt("metrics").metrics

def test_code_under_test_reaches_the_same_root(cas):
    cas.upload({"x": [1.0, 2.0]}, casOut={"name": "t", "promote": True})
    code = "import casita; print(len(casita.CAS().CASTable('t')))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"2\\n"

@pytest.fixture(scope="session")
def big(cas_shared):
    return cas_shared.upload_frame({"x": [1.0]}, casOut="big")

@pytest.mark.parametrize("turn", range(3))
def test_a_shared_table_loads_once(big, cas, turn):
    assert len(big) == 1 and cas.root != big.session.root

@pytest.mark.cas(3)
def test_a_wrong_mark(cas):
    pass
"""


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_a_separate_project_gets_private_roots(tmp_path, options):
    (tmp_path / "test_project.py").write_text(PROJECT)
    (tmp_path / "tmp").mkdir()
    environment = {name: str(tmp_path / name) for name in ("CASITA_ROOT", "CAS_DISK_CACHE")}
    installed = metadata.entry_points(group="pytest11", name="casita")
    plugin = [] if installed else ["-p", "casita.pytest_plugin"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--strict-markers", *plugin, *options],
        cwd=tmp_path,
        env=os.environ | environment | {"TMPDIR": str(tmp_path / "tmp")},
        capture_output=True,
        text=True,
    )
    assert "9 passed, 1 error" in done.stdout, done.stdout + done.stderr
    assert "The cas mark takes named options" in done.stdout
    assert not any(map(os.path.exists, environment.values()))
    assert not list((tmp_path / "tmp").glob("casita-*"))
