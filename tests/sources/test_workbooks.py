"""Excel and OpenDocument workbooks, beside openpyxl, xlrd and pandas."""

import datetime as dt

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import casita
from support import sales


@pytest.fixture
def book(load, tmp_path):
    """Loads a workbook of these rows, or of these sheets of rows."""

    def book(rows, **options):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, own in (rows if isinstance(rows, dict) else {"Data": rows}).items():
            sheet = workbook.create_sheet(name)
            for row in own:
                sheet.append(row)
        workbook.defined_names["mine"] = openpyxl.workbook.defined_name.DefinedName(
            "mine", attr_text="Data!$B$2:$B$3"
        )
        workbook.save(tmp_path / "made.xlsx")
        return load((tmp_path / "made.xlsx").read_bytes(), "book.xlsx", **options)

    return book


def test_cells_keep_their_types(book):
    columns = {
        "number": [1, 0.3, None, -1e300],
        "code": ["007", "12", None, "1e5"],
        "text": ['a,"b"', "line\nbreak", " x ", "NA"],
        "truth": [True, False, None, True],
        "day": [dt.date(2024, 2, 29), dt.date(1900, 1, 1), dt.date(9999, 12, 31), None],
        "moment": [dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 23, 59, 59, 123000), None, None],
        "time": [dt.time(0), dt.time(13, 5, 1), None, None],
        "looks": ["2024-01-01", "2024-01-02", None, None],
    }
    loaded = book([list(columns), *zip(*columns.values(), strict=True)])
    assert loaded.values == columns
    assert book([["span"], [dt.timedelta(hours=30)]]).values == {"span": [108_000]}


def test_a_column_of_numbers_and_text_is_text_with_a_note(book):
    loaded = book([["x", "y"], *[[at, at] for at in range(60_000)], ["7", "#DIV/0!"]])
    assert loaded.values["x"][-2:] == ["59999", "7"] and loaded.values["y"][-2:] == [59999, None]
    assert "'x' is text" in loaded.notes and "#DIV/0!" in loaded.notes


def test_titles_and_footnotes_are_skipped_as_in_csv(book):
    rows = [
        [],
        [None, "Sales\n2024"],
        [],
        [None, "shop", 2023, 2024],
        [None, "a", 1, 2],
        [None, "b", 3, 4],
        [],
        [None, "Source: our tills"],
    ]
    loaded = book(rows)
    assert loaded.values == {"shop": ["a", "b"], "2023": [1, 3], "2024": [2, 4]}
    assert "line 4" in loaded.notes and "Source" in loaded.notes
    assert book(rows, skipRows=4, skipFooter=3, getNames=False).values == {
        "Var1": ["a"],
        "Var2": [1],
        "Var3": [2],
    }
    with pytest.raises(casita.DataError, match="line 5: the value 'a'"):
        book(rows, vars={"shop": {"type": "double"}})


def test_a_sheet_and_a_range_are_chosen(book):
    sheets = {"Empty": [], "Data": [["a", "b", "c"], [1, "h", 3], [4, 5, 6]], "It's 2": [["z"], [9]]}
    first = book(sheets)
    assert (
        list(first.values) == ["a", "b", "c"] and "'Data' was read" in first.notes and "It's 2" in first.notes
    )
    assert book(sheets, sheet="it's 2").values == book(sheets, range="'It''s 2'!A1:A2").values == {"z": [9]}
    for cells in ("B2:B3", "$B$2:$B$9", "Data$B2:B3", "B2:B", "mine"):
        assert book(sheets, range=cells).values == {"h": [5]}
    assert book(sheets, range="C:C").values == book(sheets, range="C1").values == {"c": [3, 6]}
    for options, message in [
        ({"sheet": "1"}, "no sheet '1'.*'Data'"),
        ({"range": "B9:A1"}, "range must be"),
        ({"range": "all"}, "range must be"),
        ({"sheet": "Empty"}, "is empty"),
    ]:
        with pytest.raises(casita.CASError, match=message):
            book(sheets, **options)


def test_a_stray_cell_far_away_is_refused(load, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A2"], workbook.active["XFD1048576"] = "x", 1, "."
    workbook.save(tmp_path / "far.xlsx")
    content = (tmp_path / "far.xlsx").read_bytes()
    with pytest.raises(casita.DataError, match="250 million cells.*range"):
        load(content, "t.xlsx")
    assert load(content, "t.xlsx", range="A1:A2").values == {"x": [1]}
    for damaged, message in [
        (content[:2000], "cut short"),
        (b"x,y\n1,2\n", "no workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    ]:
        with pytest.raises(casita.DataError, match=message):
            load(damaged, "t.xlsx")


@pytest.mark.parametrize("extension", ["xlsx", "ods"])
def test_what_pandas_writes_loads_as_pandas_reads_it(cas, src, extension):
    frame = (
        sales(200)
        .to_pandas()
        .assign(at=pd.date_range("2024-01-01", periods=200, freq="7h"), even=[True, False] * 100)
    )
    for name in "ab":
        frame.to_excel(src / f"{name}.{extension}", index=False)
    expected = pd.concat([pd.read_excel(src / f"a.{extension}")] * 2, ignore_index=True)
    pd.testing.assert_frame_equal(cas.upload_file(src).to_pandas(), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "options", "theirs"),
    [
        ("iris-google-doc.xlsx", {}, {}),
        ("inlineStr.xlsx", {}, {"dtype": object}),
        ("currency-formats-xlsx.xlsx", {}, {}),
        ("embedded-chartsheet.xlsx", {}, {}),
        ("geometry.xlsx", {}, {"skiprows": 2, "usecols": "B:D"}),
        (
            "deaths.xlsx",
            {"sheet": "other", "range": "A5:F15"},
            {"sheet_name": "other", "skiprows": 4, "nrows": 10},
        ),
        ("dates-1904.xls", {"getNames": False}, {"header": None}),
        ("dates-1900-LibreOffice.xlsx", {"getNames": False}, {"header": None}),
    ],
)
def test_public_workbooks(cas, data_dir, name, options, theirs):
    path = data_dir / "excel" / name
    expected = pa.Table.from_pandas(pd.read_excel(path, **theirs), preserve_index=False)
    table = cas.upload_file(path, importOptions=options).to_arrow()
    assert len(table) == len(expected) > 0
    for own, other in zip(table.columns, expected.columns, strict=True):
        assert own.to_pylist() == other.cast(own.type).to_pylist()


def test_guessed_types_read_numbers_that_are_kept_as_text(book):
    rows = [["n", "amount", "code", "twice"], ["1", "1,250.50", "007", "=A2*2"], [2, 3.5, "8", "=A3*2"]]
    loaded = book(rows, guessTypes=True)
    assert loaded.values == {"n": [1, 2], "amount": [1250.5, 3.5], "code": ["007", "8"], "twice": [None] * 2}
    assert "'twice' has no values" in loaded.notes
