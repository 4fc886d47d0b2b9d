"""`guessTypes`: text as a Python user expects it."""

import datetime as dt

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "#N/A", "-20"], [1, None, None, -20]),
        (["1", "2.0"], [1.0, 2.0]),
        (["007", "8"], ["007", "8"]),
        (["True", "FALSE", "n/a", "true"], [True, False, None, True]),
        (["true", "1"], ["true", "1"]),
        (["2024-02-29", "N/A"], [dt.date(2024, 2, 29), None]),
        (["NA", "ZA", "n/a"], ["NA", "ZA", None]),
        (["1,250.50", "3", "-12,000"], [1250.5, 3.0, -12000.0]),
        (["1,234,567", "1,250"], [1234567.0, 1250.0]),
        (["1.250,50", "7"], [1250.5, 7.0]),
        (["1,250", "2,500"], ["1,250", "2,500"]),
        (["1,25,0", "12,50.5"], ["1,25,0", "12,50.5"]),
        (["192.168.100.200"], ["192.168.100.200"]),
    ],
)
@pytest.mark.parametrize("is_late", [False, True])
def test_a_column_gets_the_type_that_holds_all_its_values(load, cells, values, is_late):
    before = [cells[0]] * 150_000 * is_late
    text = "id,x\n" + "".join(f'1,"{cell}"\n' for cell in before + cells)
    found = load(text, guessTypes=True).values["x"][len(before) :]
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


def test_other_numbers_settle_what_a_lone_mark_means(load):
    assert load('a,b\n"1,250",0.5\n', guessTypes=True).values == {"a": [1250], "b": [0.5]}
    assert load("a;b\n1.250;0,5\n", guessTypes=True).values == {"a": [1250], "b": [0.5]}
    assert "may not be a decimal mark" in load('a,b\n"1,250",5\n', guessTypes=True).notes


def test_it_agrees_with_pandas_and_is_not_the_default(load, tmp_path):
    text = 'n,x,b,s\n1,"1,250.50",True,a\n2,n/a,False,#N/A\n'
    table = load(text, guessTypes=True).table
    pd.testing.assert_frame_equal(table.to_pandas(), pd.read_csv(tmp_path / "data.csv", thousands=","))
    assert [str(kind) for kind in load(text).table.schema.types] == ["double", "string", "string", "string"]
