"""A nightly pipeline from the shell: `load`, `sql`, `head`, `save` and `drop`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, piped="", status=0):
        command = [sys.executable, "-m", "casita", *shlex.split(line)]
        done = subprocess.run(command, input=piped, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in line else done.stdout + done.stderr

    return run


def test_files_and_standard_input_are_loaded_and_appended(run):
    Path("days").mkdir()
    for day in (1, 2):
        Path(f"days/{day}.csv").write_text(f"code,x\n00{day},{day}\n")
    assert "Loaded DAYS into CASUSER" in run("load days --append")
    assert "which now has 4" in run("load days/1.csv days/2.csv --name days --append")
    piped = "code,x,y\n9,0.123456,a\n9,oops,b\n"
    assert "merge" in run("load - --name days --append --option badRows=bad", piped, status=2)
    assert "1 row(s) could not be read" in run(
        "load - --name days --append --merge --option badRows=bad", piped
    )
    assert run("head days --where 'x < 1' --json") == [{"code": "9", "x": 0.123456, "y": "a"}]
    assert run("head days -n 1 --vars y --json") == [{"y": None}]
    assert run("head days -n 1 --vars x,code").split() == ["x", "code", "1", "001"]
    assert run("head bad --vars file,line --json") == [{"file": "standard input", "line": 3}]
    assert "--name" in run("load -", piped, status=2)


def test_queries_are_printed_stored_and_saved(run):
    run("load - --name t --replace --option badRows=bad", '{"k":"a","x":2024}\n{"k":"b","x":0.5}\n{"k"\n')
    assert run("sql 'select k, x from t order by k'").split() == ["k", "x", "a", "2024", "b", "0.5"]
    assert "Created U in CASUSER" in run("sql -", "create table u as select * from t where x < 1")
    assert "--replace" in run("sql 'create table u as select * from t'", status=1)
    run("sql 'select k from t order by k desc' --output k.csv")
    assert Path("k.csv").read_text() == "k\nb\na\n"
    run("save u -", status=2)
    run("save u u.xlsx")
    assert pd.read_excel("u.xlsx").to_dict("list") == {"k": ["b"], "x": [0.5]}
    assert "--replace" in run("save t u.xlsx", status=1)
    run("save t h --partition-by k")
    assert sorted(path.name for path in Path("h").iterdir()) == ["k=a", "k=b"]
    run("drop t typo", status=1)
    run("drop t typo --quiet")
    assert sorted(table["Name"] for table in run("tables --json")) == ["BAD", "U"]
