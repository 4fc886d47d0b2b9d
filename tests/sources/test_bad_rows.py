"""`badRows`: rows that cannot be read go to a table of their own."""

import gzip
import random

import pytest

import casita
from support import seeds

BAD = {
    b"1,2,3": "has 3 fields",
    b"7": "has 1 field",
    b"x,a": "'x' of column 'id' is not a valid int32",
    b'5,"a,b"c': "closing quote",
    b"5,caf\xe9": "not valid UTF-8",
}


def rejects(session):
    return [tuple(row.values()) for row in session.CASTable("rejects").to_arrow().to_pylist()]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_every_row_is_loaded_or_set_aside_with_its_line(make_cas, tmp_path, pack, end):
    session = make_cas(workers=3, maxTableMem="16K")
    for seed in seeds(3):
        chance = random.Random(seed)
        lines = [
            chance.choice(list(BAD)) if at > 70 and chance.random() < 0.02 else b'%d,"a ""b"""' % at
            for at in range(9000)
        ]
        (tmp_path / "t.csv").write_bytes(pack(end.join([b"id,s", *lines, b"9000,z"])))
        options = {"vars": {"id": {"type": "int32"}}}
        result = session.upload(
            tmp_path / "t.csv", casOut={"replace": True}, importOptions=options, badRows="rejects"
        )
        bad = [(at + 2, line) for at, line in enumerate(lines) if line in BAD]
        assert result.casTable.to_arrow()["id"].to_pylist() == [
            at for at, line in enumerate([*lines, b""]) if line not in BAD
        ]
        assert [(row[0], row[1], row[3]) for row in rejects(session)] == [
            ("t.csv", at, line.decode(errors="replace")) for at, line in bad
        ]
        assert all(BAD[line] in row[2] for row, (_, line) in zip(rejects(session), bad, strict=True))
        assert result.severity == 1 and f"{len(bad)} row(s)" in "".join(result.messages)


def test_a_load_that_starts_again_sets_each_row_aside_once(cas, load):
    loaded = load(
        "x,y\n" + "1,1\n" * 100 + "bad\n" + "1,1\n" * 200_000 + 'late,1\n"open,1\n2,2\n', badRows="rejects"
    )
    assert loaded.values["x"][-2:] == ["late", "2"]
    assert [row[1] for row in rejects(cas)] == [102, 200_104]


def test_bad_bytes_in_another_encoding_lose_no_later_row(cas, load):
    assert load(b"s,n\n\x82\xa0,1\n\x82,2\nb,3\n", encoding="shift_jis", badRows="rejects").values["n"] == [
        1,
        3,
    ]
    assert [row[1] for row in rejects(cas)] == [3]


def test_json_lines_and_several_files(cas, src):
    (src / "a.jsonl").write_bytes(b'{"x":1}\n{"x":2,"odd":\n{"x":3}\n[4]\n{"x":"\xe9"}\n{"x":5}')
    (src / "b.jsonl").write_text('{"x":6}\n{"x":')
    table = cas.loadTable("*.jsonl", caslib="src", casOut="t", badRows="rejects").casTable
    assert table.to_arrow().to_pydict() == {"x": [1, 3, 5, 6]}
    assert [row[:2] for row in rejects(cas)] == [
        ("a.jsonl", 2),
        ("a.jsonl", 4),
        ("a.jsonl", 5),
        ("b.jsonl", 2),
    ]


def test_the_table_of_bad_rows_loses_nothing_unless_it_is_replaced(cas, src):
    (src / "good.csv").write_text("x,y\n1,2\n")
    (src / "bad.csv").write_text("x,y\n1,2\n3,4\n5\n6,7\n")
    assert (
        cas.upload(src / "good.csv", casOut={"name": "t", "promote": True}, badRows="rejects").severity == 0
    )
    assert rejects(cas) == [] and cas.tableExists("rejects").exists == 2
    cas.append(source=src / "bad.csv", target="t", badRows="rejects")
    cas.append(source={"name": "bad.csv", "caslib": "src"}, target="t", importOptions={"badRows": "rejects"})
    assert (len(cas.CASTable("t")), len(rejects(cas))) == (7, 2)
    for name, message in [("u", "another table"), ("t", "not one of bad rows"), (True, "badRows")]:
        with pytest.raises(casita.CASError, match=message):
            cas.upload(src / "bad.csv", casOut="u", badRows=name)
    with pytest.raises(casita.DataError, match="line 4.*badRows"):
        cas.upload(src / "bad.csv", casOut="u")
    assert not cas.tableExists("u").exists
