"""A root that is open to a group, with processes of real users."""

import contextlib
import grp
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import casita
from support import python_command, skip_unless_ci

GROUP = "users"
OWNER, MEMBER, OUTSIDER = 61001, 61002, 61003

# Python itself may lie where only its installer can read, so all is imported first.
AS_USER = """
    import grp, json, os, pickle, sys, tempfile
    import casita, numpy as np, pandas, pyarrow.compute
    with casita.CAS.temporary() as s:
        s.upload_frame({"x": [1.0]}).describe()
    user, groups = json.loads(sys.argv[1])
    os.setgroups(groups), os.setgid(user), os.setuid(user)
    root = sys.argv[2]
    for line in sys.stdin:
        *statements, last = json.loads(line).split("; ")
        try:
            exec("; ".join(statements))
            answer = eval(last)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        print(json.dumps(answer, default=str), flush=True)
"""

READABLE = """[os.path.join(top, name) for top, _, names in os.walk(root + '/shared') for name in names]"""


@pytest.fixture
def root():
    if os.geteuid() != 0:
        skip_unless_ci("only root can run processes as other users")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, OWNER, OWNER)
        os.chmod(folder, 0o755)
        yield Path(folder, "root")


@pytest.fixture
def login(root):
    """Gives a function that runs a line of Python as that user, and returns its last value or its error."""
    with contextlib.ExitStack() as processes:

        def start(user):
            groups = [] if user == OUTSIDER else [grp.getgrnam(GROUP).gr_gid]
            command = python_command(AS_USER, json.dumps([user, groups]), root)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = processes.enter_context(subprocess.Popen(command, text=True, cwd="/", **pipes))

            def run(line):
                print(json.dumps(line), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            return run

        yield start


@pytest.fixture
def owner(login):
    run = login(OWNER)
    run(f"s = casita.CAS(root, workers=3, group='{GROUP}'); 0")
    assert (
        run("t = s.upload_frame({'x': np.arange(1000.0)}, casOut={'name': 't', 'promote': True}); len(t)")
        == 1000
    )
    return run


@pytest.fixture
def member(login, owner):
    run = login(MEMBER)
    assert run("s = casita.CAS(root, readonly=True); t = s.CASTable('t'); len(t)") == 1000
    return run


def test_a_member_reads_the_owners_files_and_follows_changes(owner, member, root):
    assert member(
        "views = t.to_numpy_chunks('x'); open('/proc/self/maps').read().count(root + '/shared/') >= 3"
    )
    assert member("[t['x'].sum(), t.to_numpy(shared=True).sum()]") == [499_500] * 2
    assert member("len(s.sql('select a.x from t a join t b on a.x = b.x + 1'))") == 999
    assert member("len(pickle.loads(pickle.dumps(t)))") == 1000

    owner("t.query('x >= 10').deleteRows(); s.builtins.failNode(node='worker1'); 0")
    assert member("[len(t), sum(view.sum() for view in views)]") == [10, 499_500]
    assert owner("t.dropTable(); int(s.cache.usage().Usage['Bytes'].sum())") == 0
    assert member("len(t)").startswith("NotFoundError") and member("sum(map(len, views))") == 1000
    assert [path.name for path in (root / "shared").iterdir()] == ["index"]


def test_a_member_needs_no_session_of_the_owners(owner, login):
    owner("s.close()")
    assert login(MEMBER)("casita.CAS(root, readonly=True).CASTable('t')['x'].max()") == 999


def test_a_member_changes_nothing(owner, member):
    for change in [
        "t.dropTable()",
        "t.deleteRows()",
        "t.alterTable(label='mine')",
        "s.sql('update t set x = 0')",
        "t.copyTable(casOut={'name': 'u', 'promote': True})",
        "t.save(name='t.csv', caslib='public')",
        "s.builtins.addNode()",
        "t.rebalance()",
    ]:
        assert "read-only" in member(change), change
    assert (
        member(f"[path for path in [root, root + '/shared', *{READABLE}] if os.access(path, os.W_OK)]") == []
    )
    assert owner("t['x'].sum()") == 499_500


def test_a_member_sees_no_secret_and_no_session_table(owner, member, root):
    source = "{'srcType': 's3', 'bucket': 'b', 'accessKeyId': 'k', 'secretAccessKey': 'HUSH'}"
    assert (
        owner(f"s.table.addCaslib(name='b', dataSource={source}, session=False, activeOnAdd=False).severity")
        == 0
    )
    assert owner("s.upload({'s': ['HUSH']}, casOut='own').severity") == 0
    owner("k = s.upload_frame({'s': ['HUSH', 'x'], 'n': [0, 1]}, casOut={'name': 'k', 'promote': True}); 0")
    assert owner("k.alterTable(keepVersions=2); k.query('n = 0').deleteRows().rowsDeleted") == 1
    assert member("len(s.CASTable('own'))").startswith("NotFoundError")
    assert "HUSH" not in member("str(s.table.caslibInfo().records('CASLibInfo'))")
    every = [str(path) for path in root.rglob("*") if path.is_file()]
    readable = member(f"[path for path in {every} if os.access(path, os.R_OK)]")
    assert readable and not any(b"HUSH" in Path(path).read_bytes() for path in readable)
    assert {Path(path).parent.name for path in readable} == {"shared"}


def test_refusals_name_the_path_and_the_remedy(owner, login, root):
    member, outsider = login(MEMBER), login(OUTSIDER)
    assert "readonly=True" in member("casita.CAS(root)")
    refusal = outsider("casita.CAS(root, readonly=True)")
    assert str(root) in refusal and "group=" in refusal
    owner("casita.CAS(root, group=False).close()")
    assert "group=" in member("casita.CAS(root, readonly=True)")
    assert not (root / "shared").exists() and root.stat().st_mode & 0o077 == 0


def test_the_owner_may_open_read_only_too(cas):
    table = cas.upload_frame({"x": [1.0]}, casOut={"name": "t", "promote": True})
    with casita.CAS(cas.root, readonly=True) as reader:
        assert len(reader.sql("select * from t")) == 1
        with pytest.raises(casita.ParameterError, match="read-only"):
            reader.table.dropTable(name="t")
    assert len(table) == 1


@pytest.mark.parametrize("option", [{"create": False}, {"readonly": True}])
def test_a_mistyped_root_is_not_made(tmp_path, option):
    with pytest.raises(casita.NotFoundError, match="no root at"):
        casita.CAS(tmp_path / "none", **option)
    assert not (tmp_path / "none").exists()
