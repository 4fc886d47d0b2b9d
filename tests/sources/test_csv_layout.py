"""CSV files as people save them: each gives the clean table, or an error that names the cause."""

import csv
import gzip
import io
import os
import subprocess
import sys

import duckdb
import pytest

import casita

CLEAN = "id,name,amount\n1,Zoë,1234.5\n2,Bob,-7.25\n"
TABLE = {"id": [1, 2], "name": ["Zoë", "Bob"], "amount": [1234.5, -7.25]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAME_TABLE = {
    "semicolons": (CLEAN.replace(",", ";"), "';'"),
    "tabs": (CLEAN.replace(",", "\t"), r"'\t'"),
    "bars": (CLEAN.replace(",", "|"), "'|'"),
    "decimal commas": (GERMAN, "decimal comma"),
    "separator line": ("sep=;\r\n" + GERMAN, "decimal comma"),
    "title": ("Sales report\n" + CLEAN, "line 2"),
    "title with commas": ("Sales, north, south, 2024\n\n" + CLEAN, "line 3"),
    "padded title": ("Sales;;\n;;\n" + GERMAN, "'Sales'"),
    "export details": ("Exported,2024-01-02,\nBy,ann,\n,,\n" + CLEAN, "line 4"),
    "bare delimiters": (CLEAN + ",,\n,,\n", "Empty rows were skipped: 2"),
    "blank after delimiter": (CLEAN.replace(",", ", ").replace("Bob", '"Bob"'), "stripBlanks"),
    "crlf": (CLEAN.replace("\n", "\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r"), None),
    "doubled cr": (CLEAN.replace("\n", "\r\r\n"), None),
    "no last line end": (CLEAN.strip(), None),
    "blank lines": ("\n" + CLEAN.replace("\n2", "\n\n  \n2") + "\n\x1a", None),
    "delimiter at line ends": (CLEAN.replace("\n", ",\n"), None),
    "delimiter after header": (f"{HEADER},\n{BODY}", None),
    "delimiter after rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), None),
    "blanks after names": ("id ,name ,amount \n" + BODY, None),
    "byte order mark before quoted name": ('\ufeff"id"' + CLEAN[2:], None),
    "utf-16": (CLEAN.encode("utf-16"), None),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), None),
    "gzip in two members": (
        gzip.compress(CLEAN[:20].encode(), mtime=0) + gzip.compress(CLEAN[20:].encode(), mtime=0),
        None,
    ),
    "gzip of utf-16": (gzip.compress(CLEAN.encode("utf-16"), mtime=0), None),
}


@pytest.mark.parametrize("case", SAME_TABLE)
def test_untidy_file_gives_the_clean_table(load, case):
    content, note = SAME_TABLE[case]
    loaded = load(content)
    assert loaded.values == TABLE
    assert note is None or note in loaded.notes


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "wlatin1"}),
        (CLEAN.encode("utf-16-be"), {"encoding": "utf-16be"}),
        (CLEAN.replace(",", " "), {"delimiter": " "}),
        ('a,b,c\r\n"\r\n' + CLEAN, {"skipRows": 2}),
        (gzip.compress(("a,b,c\n" + CLEAN).encode(), mtime=0), {"skipRows": 1}),
        (CLEAN.replace("Bob", "'Bob'"), {"quoteChar": "'"}),
        (CLEAN.replace("Bob", '" Bob "'), {"stripBlanks": True}),
        (BODY, {"getNames": False, "vars": [{"name": name} for name in TABLE]}),
        (CLEAN, {"fileType": "CSV", "guessRows": 1, "nThreads": 2}),
    ],
)
def test_options_settle_the_layout(load, content, options):
    assert load(content, **options).values == TABLE


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ('"a\nb"', "a\nb"),
        ('"a\r\nb"', "a\r\nb"),
        ('"it\'s ""x"""', 'it\'s "x"'),
        ('5" disk', '5" disk'),
        ('"Big" Joe', '"Big" Joe'),
        ('"say "hi" now"', '"say "hi" now"'),
        (" padded ", " padded "),
        ('""', None),
    ],
)
def test_quotes(load, field, value):
    assert load(f"id,t,n\n1,{field},2\n3,z,4\n").values == {"id": [1, 3], "t": [value, "z"], "n": [2, 4]}


@pytest.mark.parametrize("threads", ["1", "7"])
def test_quoted_line_breaks_across_blocks(cas, tmp_path, threads):
    texts = [f"line\n{row},looks like a row" for row in range(30_000)]
    (tmp_path / "t.csv").write_text("id,t\n" + "".join(f'{row},"{t}"\n' for row, t in enumerate(texts)))
    # A process's number of threads is fixed when it starts.
    script = (
        "import casita, sys\n"
        "with casita.CAS(sys.argv[1], maxTableMem=64 << 10) as s:\n"
        "    s.upload(sys.argv[2], casOut={'name': 't', 'promote': True})"
    )
    command = [sys.executable, "-c", script, cas.root, tmp_path / "t.csv"]
    subprocess.run(command, check=True, env=os.environ | {"RAYON_NUM_THREADS": threads})
    table = cas.CASTable("t")
    assert len(table.blocks()) > 10
    assert table.to_arrow().to_pydict() == {"id": list(range(30_000)), "t": texts}


def test_blank_and_repeated_names(load):
    loaded = load(",x,X,x_2,,y\n1,2,3,4,5,6\n")
    assert loaded.values == {"Var1": [1], "x": [2], "X_3": [3], "x_2": [4], "Var5": [5], "y": [6]}
    assert "column 3 is 'X_3'" in loaded.notes


def test_header_with_blank_names_is_not_a_title(load):
    assert load("id,,\na,b,c\nd,e,f\n").values == {"id": ["a", "d"], "Var2": ["b", "e"], "Var3": ["c", "f"]}


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('Sales\n"",""\nname,city\nann,Rome\n', {"name": ["ann"], "city": ["Rome"]}),
        ("# of items,who\nfew,ann\nmany,bob\n", {"# of items": ["few", "many"], "who": ["ann", "bob"]}),
        ("id,name\n\nNote: none, as yet\n", {"id": [], "name": []}),
    ],
)
def test_a_header_is_found_with_no_numbers_below_it(load, content, values):
    assert load(content).values == values


def test_a_lone_header_below_titles_is_in_doubt(load):
    with pytest.raises(casita.DataError, match="skipRows to 0 or 3"):
        load("Sales\nNorth\n\nid,name\n")


def test_a_marked_header_may_lack_the_rows_last_delimiter(load):
    assert load("#" + HEADER + "\n" + BODY.replace("\n", ",\n")).table.column_names == [
        "#id",
        "name",
        "amount",
    ]


def test_a_first_table_is_not_the_title_of_a_second(load):
    with pytest.raises(casita.DataError, match="skipRows"):
        load("k,v,\n1,2,\n3,4,\n,,\n" + CLEAN)


def test_unnamed_index_is_not_a_title(load):
    assert load(",x\nmin,n/a\nmax,3\n").values == {"Var1": ["min", "max"], "x": ["n/a", "3"]}


def test_late_value_in_an_unnamed_last_column_is_kept(load):
    assert load("a,\n" + "1,\n" * 300_000 + "2,x\n").values["Var2"][-2:] == [None, "x"]


@pytest.mark.parametrize("header", ["a,b\n", "a;b", '"a"\t"b"\r\n\r\n'])
def test_header_with_no_rows(load, header):
    assert load(header).values == {"a": [], "b": []}


def test_empty_rows_can_be_kept(load):
    assert load("a,b\n1,2\n,\n\n", keepEmptyRows=True).values == {"a": [1, None], "b": [2, None]}
    assert load("a\n1\n\n2\n", keepEmptyRows=True).values == {"a": [1, None, 2]}
    assert load('a\n1\n""\n2\n').values == {"a": [1, None, 2]}


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("1,2\n3,4\n", "getNames"),
        ("Title\na;b\nc;d\n", "skipRows"),
        (CLEAN + ",Total,1227.25\n", "'Total'"),
    ],
)
def test_doubtful_readings_are_noted(load, content, note):
    assert note in load(content).notes


def test_a_clean_file_has_no_notes_about_options(load):
    assert "importOptions" not in load(CLEAN).notes


REFUSED = {
    "short row": (CLEAN + "3,Cy\n", "line 4.*2 fields.*has 3"),
    "short row under a title": ("Sales\n" + CLEAN + "Total\n", "line 5.*'Total'"),
    "long row after a quoted break": ('a,b\r\n1,"x\r\ny"\r\n2,z,9\r\n3,z\r\n', "line 4.*3 fields"),
    "late ragged row": ("a,b\n" + "1,2\n" * 400_000 + "3\n", "line 400002"),
    "late ragged row in gzip": (
        gzip.compress(b"a,b\n" + b"1,2\n" * 400_000 + b"3\n", mtime=0),
        "line 400002",
    ),
    "unquoted decimal comma": ("x\n1,5\n2,5\n", "line 2.*delimiter"),
    "unclosed quote": ('a,b\n1,"x\n2,y\n', "line 2.*never closed.*quoteChar"),
    "quote closed on a later row": ('a,b\n1,"x\n2,"y"\n', "line 2.*quoteChar"),
    "invalid bytes": (CLEAN.encode("cp1252"), "line 2.*UTF-8.*encoding"),
    "invalid utf-16": (CLEAN.encode("utf-16") + b"\x00\xdc", "line 4.*UTF-16.*encoding"),
    "utf-16 with no mark": ("a,b\n1,2\n".encode("utf-16-le"), "encoding"),
    "two delimiters": ("name;price, net\nx;1,5\n", "importOptions.delimiter"),
    "empty": ("", "empty"),
    "only blank lines": ("\n\n", "empty"),
    "cut gzip": (gzip.compress(CLEAN.encode() * 50, mtime=0)[:-9], "gzip.*cut short"),
    "too many columns": ("x," * 40_000 + "x\n", "32767"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_unreadable_file_names_the_cause(load, case):
    content, message = REFUSED[case]
    with pytest.raises(casita.DataError, match=message):
        load(content)


def test_row_limit(load):
    assert len(load(b"a,b\n1," + b"x" * (3 << 20)).values["b"][0]) == 3 << 20
    with pytest.raises(casita.DataError, match=r"line 2.*64 MiB"):
        load(b"a,b\n1," + b"x" * (65 << 20), delimiter=",")


@pytest.mark.parametrize(
    "options", [{"delimiter": "::"}, {"encoding": "klingon"}, {"decimal": ";"}, {"vars": [{}] * 4}]
)
def test_bad_option_is_named(load, options):
    with pytest.raises(casita.ParameterError, match=next(iter(options))):
        load(CLEAN, **options)


@pytest.mark.parametrize("name", ["cars", "class", "hmeq", "iris"])
def test_samples_equal_duckdb_however_they_are_saved(load, data_dir, name):
    path = data_dir / f"{name}.csv"
    guess = duckdb.read_csv(str(path), auto_type_candidates=["DOUBLE", "VARCHAR"])
    expected = dict(zip(guess.columns, map(list, zip(*guess.fetchall(), strict=True)), strict=True))
    assert load(path.read_bytes()).values == expected

    rows = [
        [str(v).replace(".", ",") if isinstance(v, float) else v for v in row] for row in guess.fetchall()
    ]
    for quoting in [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]:
        text = io.StringIO()
        csv.writer(text, delimiter=";", quoting=quoting).writerows([["My export"], [], guess.columns, *rows])
        assert load(text.getvalue().encode("utf-16")).values == expected


def test_hmeq_has_the_size_that_cas_printed(any_cas, data_dir):
    details = any_cas.upload_file(data_dir / "hmeq.csv").tableDetails()["TableDetails"]
    assert (details["DataSize"][0], details["VardataSize"][0]) == (785334, 70134)
