"""SAS transport files, read and written, beside pyreadstat and pandas."""

import datetime as dt
import math

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import casita

NUMBERS = [0.0, -0.0, 1.0, -0.1, 15.999999999999998, 2.0**53, 1e-70, -7e75, None]


def described(table):
    info = table.columnInfo().ColumnInfo.set_index("Column")
    return info.reindex(columns=["Label", "Format"]).fillna("").to_dict("index")


@pytest.mark.parametrize("name", ["sample.xpt", "sas.xpt5", "sas.xpt8", "dates_xpt_v8.xpt"])
def test_public_files(cas, data_dir, name):
    expected, meta = pyreadstat.read_xport(data_dir / "xpt" / name, disable_datetime_conversion=True)
    table = cas.upload_file(data_dir / "xpt" / name)
    pd.testing.assert_frame_equal(table.to_arrow().to_pandas(), expected, check_dtype=False)
    for column, own in described(table).items():
        assert own["Label"] == (meta.column_names_to_labels[column] or "")
        assert (meta.original_variable_types[column] or "").startswith(own["Format"])


@pytest.mark.parametrize("version", [5, 8])
def test_what_pyreadstat_writes_loads(make_cas, tmp_path, version):
    name, label = (
        ("x", "Weight") if version == 5 else ("a_name_of_more_than_eight", "A long label. " * 9 + "End")
    )
    frame = pd.DataFrame(
        {name: NUMBERS[2:6] * 5000, "s": ["é", "H", "", "HEADER RECORD"] * 5000, "d": dt.date(2024, 2, 29)}
    )
    pyreadstat.write_xport(
        frame,
        tmp_path / "t.xpt",
        file_label="Visits",
        column_labels={name: label},
        file_format_version=version,
    )
    table = make_cas(workers=3, maxTableMem="32K").upload_file(tmp_path / "t.xpt")
    assert table.to_pandas().astype(str).equals(frame.astype(str))
    assert described(table)[name]["Label"] == label and table.tableInfo().TableInfo["Label"][0] == "Visits"


@pytest.mark.parametrize("version", [5, 8])
def test_a_table_is_written_with_its_labels_and_formats(cas, tmp_path, version):
    rows = len(NUMBERS)
    columns = {
        "x": NUMBERS,
        "s": ["é" * 100, None, *"abcdefg"],
        "n": range(rows),
        "day": [dt.date(1960, 1, 3)] * rows,
    }
    table = cas.upload_frame(
        columns, vars=[{"name": "x", "label": "Weight", "format": "COMMA12.2"}, "s", "n", "day"]
    )
    table.to_xport(tmp_path / "my-visits.xpt", version=version)
    frame, meta = pyreadstat.read_xport(tmp_path / "my-visits.xpt")
    assert [None if math.isnan(x) else x for x in frame["x"]] == NUMBERS
    assert (frame["s"][0], frame["s"][1], list(frame["day"])) == ("é" * 100, "", columns["day"])
    assert (meta.column_labels[0], meta.original_variable_types["x"]) == ("Weight", "COMMA12.2")
    assert meta.table_name == ("MY_VISIT" if version == 5 else "MY_VISITS")
    assert cas.upload_file(tmp_path / "my-visits.xpt").to_arrow()["x"].to_pylist() == NUMBERS
    if version == 5:
        assert list(pd.read_sas(tmp_path / "my-visits.xpt")["n"].round()) == list(range(rows))


def test_version_8_holds_long_names_labels_and_text(cas, tmp_path):
    name, label = "n" * 32, "l" * 256
    cas.upload_frame({name: ["t" * 999]}, vars={"name": name, "label": label}).to_xport(
        tmp_path / "t.xpt", version=8
    )
    frame, meta = pyreadstat.read_xport(tmp_path / "t.xpt")
    assert (frame[name][0], meta.column_labels) == ("t" * 999, [label])


def test_special_missing_values_and_blank_rows_come_back(cas, tmp_path):
    cas.runCode("data m; x = .A; output; x = ._; output; x = .; output; run;")
    cas.CASTable("m").to_xport(tmp_path / "m.xpt")
    back = cas.upload_file(tmp_path / "m.xpt", casOut="back")
    assert [len(back.with_params(where=f"x = {value}")) for value in (".A", "._", ".")] == [1, 1, 1]
    for texts in (["a", "", ""], []):
        cas.upload_frame({"s": pa.array(texts, pa.string())}).to_xport(tmp_path / "s.xpt")
        assert (
            cas.upload_file(tmp_path / "s.xpt", casOut={"replace": True}).to_arrow()["s"].to_pylist() == texts
        )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"nine_long": [1]}, "'nine_long' has a name of 9 bytes.*version 8"),
        ({"a b": [1]}, "'a b' has no SAS name"),
        ({"s": ["x" * 201]}, "'s' has a value of 201 bytes"),
        ({"n": [2**53 + 1]}, "'n' has a value that SAS's numbers cannot hold"),
        ({"x": [math.inf]}, "'x' has a value"),
        ({"x": [1e-80]}, "'x' has a value"),
        ({"b": [b"x"]}, "'b' is neither text nor a number"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(cas, src, columns, message):
    with pytest.raises(casita.DataError, match=message):
        cas.upload_frame(columns).to_xport(src / "t.xpt")
    assert not list(src.iterdir())


def test_one_of_several_data_sets_is_named_and_a_cut_file_is_refused(cas, tmp_path):
    parts = []
    for name in ("dm", "ae"):
        pyreadstat.write_xport(
            pd.DataFrame({name: ["x" * 30] * 50}), tmp_path / "t.xpt", table_name=name, file_format_version=5
        )
        parts.append((tmp_path / "t.xpt").read_bytes())
    (tmp_path / "t.xpt").write_bytes(parts[0] + parts[1][240:])
    with pytest.raises(casita.DataError, match="(?i)dm, ae.*member"):
        cas.upload(tmp_path / "t.xpt")
    for name in ("dm", "ae"):
        table = cas.upload_file(tmp_path / "t.xpt", importOptions={"member": name}, casOut=name)
        assert (table.columns, len(table)) == ([name], 50)
    for length in (len(parts[0]) - 1, len(parts[0]) - 160, 400):
        (tmp_path / "t.xpt").write_bytes(parts[0][:length])
        with pytest.raises(casita.DataError, match="cut short"):
            cas.upload(tmp_path / "t.xpt")
