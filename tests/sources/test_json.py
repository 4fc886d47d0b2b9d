"""JSON Lines and arrays of records."""

import datetime as dt
import json
import random

import duckdb
import pyarrow as pa
import pytest

import casita
from support import sales, seeds

STYLES = {
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "windows": lambda records: (
        "\ufeff" + "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    ),
    "array": lambda records: json.dumps(records, separators=(",", ":")),
    "indented": lambda records: json.dumps(records, indent=2),
    "indented objects": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
}


@pytest.mark.parametrize("style", STYLES)
def test_records_load_as_duckdb_reads_them(make_cas, tmp_path, style):
    path = tmp_path / "events.log"
    path.write_text(STYLES[style](sales(20_000).to_pylist()))
    table = make_cas(workers=3, maxTableMem="64K").upload_file(path).to_arrow()
    path.write_text(path.read_text().lstrip("\ufeff"))
    assert table.equals(pa.table(duckdb.read_json(str(path))))


@pytest.mark.parametrize("style", STYLES)
def test_any_value_comes_back(make_cas, tmp_path, style):
    texts = ["", " ", "007", "1", "NA", ".", "true", 'a"b\\', "}, {", "\n{", "é\u2028😀", "\0"]
    values = {"t": texts, "i": [0, -(2**63), 2**63 - 1], "f": [0.1, -2.0, 1e300, 5e-324], "b": [True, False]}
    values["n"] = [[], {"t": 1}, [{"i": 1}, {"i": 2}]]
    session = make_cas(maxTableMem="16K")
    for seed in seeds(4):
        chance = random.Random(seed)
        keys = (chance.sample(list(values), chance.randint(0, 5)) for _ in range(3000))
        records = [
            {"id": at} | {key: chance.choice([None, *values[key]]) for key in own}
            for at, own in enumerate(keys)
        ]
        (tmp_path / "t.json").write_text(STYLES[style](records))
        rows = session.upload_file(tmp_path / "t.json", casOut={"replace": True}).to_arrow().to_pylist()
        for row in rows:
            row["n"] = row["n"] and json.loads(row["n"])
        assert rows == [dict.fromkeys(values) | record for record in records]


@pytest.mark.parametrize(
    ("late", "kind", "value"),
    [
        ('{"x":1.5}', pa.float64(), 1.5),
        ('{"x":"2"}', pa.string(), "2"),
        ('{"x":true}', pa.string(), "true"),
        ('{"x":NaN,"y":1}', pa.int64(), None),
    ],
)
def test_a_late_value_or_key_changes_the_columns(load, late, kind, value):
    loaded = load('{"x":1}\n' * 100_000 + late, "t.jsonl")
    assert (loaded.table["x"].type, loaded.values["x"][-1], len(loaded.table)) == (kind, value, 100_001)
    assert loaded.table.column_names == list(json.loads(late))


def test_a_key_that_comes_late_can_be_chosen(load):
    assert load('{"x":1}\n' * 100_000 + '{"y":2}', "t.jsonl", where="y = 2").values == {"x": [None], "y": [2]}


def test_dates_are_text_unless_asked_for(load):
    text = '{"d":"2024-02-29","ID":"1","id":"n/a"}\n' * 2
    assert load(text, "t.json").values["d"][0] == "2024-02-29"
    guessed = load(text, "t.json", guessTypes=True, vars={"ID": {"type": "int32"}})
    assert guessed.table.to_pylist()[0] == {"d": dt.date(2024, 2, 29), "ID": 1, "id_2": None}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a":1}\n{"a":\n{"a":3}\n{"a":4}', "line 2: the record is not valid JSON"),
        ('{"a":1}\n{"a":2', "line 2: the record is not valid JSON"),
        ('[{"a":1},\n{"a":2}', "never closed"),
        ('[{"a":1},\n{"a":2},\n{"a" 3}]', "line 3"),
        ('[{"a":1}][{"a":2}]', "more follows"),
        ("[[1,2],[3,4]]", "no record"),
        ('{"a":1,"a":2}', "key 'a' twice"),
        (b'{"a":1}\n{"a":"caf\xe9"}\n', "line 2.*encoding"),
        ("[]", "no columns"),
        ("[", "never closed"),
        ("".join(f'{{"k{at}":1}}\n' for at in range(40_000)), "more than 32767 keys"),
    ],
    ids=range(11),
)
def test_what_is_not_records_is_refused(load, content, message):
    with pytest.raises(casita.DataError, match=message):
        load(content, "t.json")


def test_a_lone_object_gets_a_note(load):
    loaded = load('{"data": [{"a": 1}, {"a": 2}]}', "t.json")
    assert len(loaded.table) == 1 and "one JSON object" in loaded.notes


def test_files_with_other_keys_are_one_table(cas, src):
    for at, text in enumerate(['{"a":1}', "[]", '[{"A":2.5,"b":"x"}]', '{"a":null}']):
        (src / f"{at}.json").write_text(text)
    assert cas.upload_file(src).to_arrow().to_pydict() == {"a": [1, 2.5, None], "b": [None, "x", None]}
