"""By-groups, formats, stored results, awkward columns and refusals."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import casita
from support import sales

EVERY_ACTION = [
    ("summary", {}),
    ("freq", {}),
    ("distinct", {}),
    ("topK", {}),
    ("topK", {"order": "value", "raw": True, "includeMissing": False}),
    ("groupBy", {"inputs": ["qty"]}),
    ("crossTab", {"row": "qty", "col": "customer", "chiSq": True}),
    ("correlation", {}),
    ("percentile", {}),
    ("aggregate", {}),
]


@pytest.fixture
def small(any_cas):
    columns = {
        "kind": ["b", "a ", None, "a", "  ", "b"],
        "size": [2, 10, 2, 10, None, 10],
        "x": [1.0, 2.0, 4.0, 8.0, 16.0, None],
    }
    return any_cas.upload(pa.table(columns), casOut="small").casTable


def test_by_groups_have_their_keys_and_attributes(any_cas, small):
    by = ["kind", {"name": "size", "format": "Z3.", "label": "Size"}]
    result = any_cas.summary(table={"name": "small", "groupBy": by}, inputs="x", subSet=["sum", "n"])
    assert list(result) == ["ByGroupInfo", *(f"ByGroup{number}.Summary" for number in range(1, 6))]
    info = result.ByGroupInfo
    assert list(info) == ["kind", "kind_f", "size", "size_f", "_key_"]
    assert list(info["kind_f"] + "/" + info["size_f"]) == ["/.", "/002", "a/010", "b/002", "b/010"]
    third = result["ByGroup3.Summary"]
    assert third.to_dict("records") == [{"Column": "x", "N": 2, "Sum": 10}]
    assert {key: value for key, value in third.attrs.items() if key.startswith("By")} == {
        **{"ByVar1": "kind", "ByVar1Value": "a", "ByVar1ValueFormatted": "a"},
        **{"ByVar2": "size", "ByVar2Value": 10, "ByVar2ValueFormatted": "010"},
        **{"ByVar2Label": "Size", "ByVar2Format": "Z3.", "ByGroup": "kind=a size=010", "ByGroupIndex": 3},
    }
    assert third.attrs["title"] == "Descriptive Statistics for SMALL"
    assert result["ByGroup1.Summary"].attrs["ByVar2Value"] is None


def test_values_that_a_format_writes_alike_are_one_level(any_cas):
    days = pd.Series(pd.date_range("2021-12-30", "2023-01-02")).sample(frac=1, random_state=0)
    frame = pd.DataFrame({"day": days.dt.date, "x": days.dt.day_of_year})
    table = any_cas.upload(frame, casOut="days").casTable
    year = {"name": "day", "format": "YEAR4."}
    by_year = any_cas.CASTable("days", groupBy=[year])

    stored = by_year.summary(inputs="x", subSet="n", casOut="out").casTable.to_arrow()
    assert stored.to_pydict() == {
        "day": [dt.date(2021, 12, 30), dt.date(2022, 1, 1), dt.date(2023, 1, 1)],
        "day_f": ["2021", "2022", "2023"],
        "_Column_": ["x"] * 3,
        "_NObs_": [2, 365, 2],
    }
    assert list(by_year.percentile(inputs="x", values=50).concat_bygroups().Percentile["Value"]) == [
        364.5,
        183,
        1.5,
    ]
    assert list(by_year.distinct(inputs="x").concat_bygroups().Distinct["NDistinct"]) == [2, 365, 2]
    assert list(table.freq(inputs=[year]).Frequency["Frequency"]) == [2, 365, 2]
    assert list(table.crossTab(row=year).Crosstab["day"]) == ["2021", "2022", "2023"]
    assert table.distinct(inputs="day", attributes=[year]).Distinct["NDistinct"][0] == 3
    assert table.distinct(inputs=[year], raw=True).Distinct["NDistinct"][0] == 369


def test_stored_results_have_the_names_that_cas_gives(any_cas, small):
    def stored(action, **parameters):
        table = {"name": "small", "groupBy": "kind"}
        result = any_cas.retrieve(action, table=table, casOut={"name": "out", "replace": True}, **parameters)
        assert list(result.OutputCasTables)[:4] == ["casLib", "Name", "Rows", "Columns"]
        return " ".join(result.casTable.columns).removeprefix("kind kind_f _Column_ ")

    assert stored("summary") == (
        "_Min_ _Max_ _NObs_ _NMiss_ _Mean_ _Sum_ _Std_ _StdErr_ _Var_ "
        "_USS_ _CSS_ _CV_ _T_ _PRT_ _Skewness_ _Kurtosis_"
    )
    assert stored("distinct") == "_NDis_ _NMiss_ _Truncated_"
    assert stored("freq") == "_Numvar_ _Charvar_ _Fmtvar_ _Level_ _Frequency_"
    assert stored("percentile") == "_Pctl_ _Value_"
    assert stored("topK", raw=True, order="value") == "_Numvar_ _Charvar_ _Rank_"


def test_blank_text_is_missing_and_trailing_blanks_do_not_count(small):
    levels = small.freq(inputs="kind").Frequency
    assert levels[["CharVar", "Level", "Frequency"]].to_numpy().tolist() == [
        ["", 1, 2],
        ["a", 2, 2],
        ["b", 3, 2],
    ]
    assert list(small.freq(inputs="kind", includeMissing=False).Frequency["CharVar"]) == ["a", "b"]
    assert small.distinct(inputs="kind").Distinct.iloc[0].tolist() == ["kind", 3, 2, 0]


def test_special_missing_values_are_levels_of_their_own(any_cas, small):
    program = "y = x; if x = 1 then y = .A; if x = 2 then y = ._;"
    table = any_cas.CASTable("small", computedVarsProgram=program)
    assert list(table.freq(inputs="y").Frequency["FmtVar"]) == ["_", ".", "A", "4", "8", "16"]
    assert table.summary(inputs="y").Summary.loc[0, ["N", "NMiss"]].tolist() == [3, 3]


def test_top_k_ties_and_extremes(any_cas):
    table = any_cas.upload(pa.table({"x": [1, 1, 2, 2, 3, 3, 4], "none": pa.nulls(7, pa.float64())})).casTable
    for max_tie, listed, truncated in [(0, ["3"], 1), (2, ["3", "2"], 1), (100, ["3", "2", "1"], 0)]:
        result = table.topK(inputs="x", bottomK=0, maxTie=max_tie)
        assert list(result.Topk["FmtVar"]) == listed
        assert result.TopkMisc.iloc[0].tolist() == ["x", 4, truncated, 0, 7 - 2 * len(listed)]
    extremes = table.topK(order="value", raw=True, includeMissing=False).Topk
    assert_array_equal(extremes["NumVar"], [4, 1, np.nan, np.nan])


def test_every_type_can_be_analysed(any_cas):
    columns = {
        "big": [2**62 + 1, 2**62, None],
        "byte": pa.array([1, 3, None], pa.uint8()),
        "flag": [True, False, None],
        "money": [Decimal("1.25"), Decimal("2.75"), None],
        "day": [dt.date(1960, 1, 2), dt.date(1960, 1, 4), None],
        "moment": pa.array(
            [dt.datetime(1960, 1, 1, 0, 1), dt.datetime(1960, 1, 1, 0, 3), None], pa.timestamp("ms", "UTC")
        ),
        "endless": [np.inf, 1, None],
        "bytes": [b"a", b"b", None],
        "list": [[1], [1, 2], None],
    }
    table = any_cas.upload(pa.table(columns), casOut="types").casTable
    means = [2.0**62, 2, 0.5, 2, 2, 120, np.inf]
    assert list(table.summary().Summary["Mean"]) == means
    assert list(table.percentile(values=50).Percentile["Value"]) == means
    assert table.distinct().Distinct[["NDistinct", "NMiss"]].to_numpy().tolist() == [[3, 1]] * len(columns)
    assert list(table.freq().Frequency["FmtVar"][1:3]) == [str(2**62), str(2**62 + 1)]
    for name in columns:
        result = any_cas.summary(table={"name": "types", "groupBy": name}, inputs="byte")
        assert len(result.ByGroupInfo) == 3


@pytest.mark.parametrize("by", [[], ["region"]])
def test_no_rows(any_cas, by):
    any_cas.upload(sales(50), casOut="sales")
    for where in ["qty > 100", "qty * 2 > 100"]:
        table = {"name": "sales", "where": where, "groupBy": by}
        for action, parameters in EVERY_ACTION:
            result = any_cas.retrieve(action, table=table, **parameters)
            assert (list(result) == ["ByGroupInfo"]) == bool(by), action
            out = any_cas.retrieve(action, table=table, casOut={"name": "out", "replace": True}, **parameters)
            assert not by or len(out.casTable) == 0
    row = any_cas.summary(table={"name": "sales", "where": "qty > 100"}).Summary.iloc[0]
    assert row.dropna().to_dict() == {"Column": "id", "N": 0, "NMiss": 0}


def test_statistics_move_no_rows_and_use_no_cache(mpp):
    mpp.upload(sales(5000), casOut="sales")
    for action, parameters in EVERY_ACTION:
        cost = mpp.retrieve(action, table={"name": "sales", "groupBy": "region"}, **parameters).performance
        assert (cost.data_movement_bytes, cost.cache_peak_bytes) == (0, 0), action


@pytest.mark.parametrize(
    ("action", "parameters", "message"),
    [
        ("summary", {"inputs": "kind"}, "'kind' is not numeric"),
        ("summary", {"weight": "kind"}, "'kind' is not numeric"),
        ("summary", {"inputs": "siz"}, "Did you mean 'size'"),
        ("summary", {"subSet": "median"}, "one of CSS, CV"),
        ("summary", {"table": {"name": "small", "vars": "kind"}}, "no numeric column"),
        (
            "summary",
            {"table": {"name": "small", "groupBy": "x"}, "groupByLimit": 3},
            "more than 3 by-groups.*casOut",
        ),
        ("freq", {"inputs": {"name": "x", "format": "NOSUCH."}}, "NOSUCH"),
        ("freq", {"inputs": {"name": "kind", "format": "DATE9."}}, "does not suit 'kind'"),
        ("percentile", {"values": 101}, "from 0 to 100"),
        ("topK", {"order": "weight"}, "needs `weight`"),
        ("groupBy", {"aggregator": "mean"}, "needs `weight`"),
        ("crossTab", {"row": "kind", "chiSq": True}, "needs `col`"),
        ("aggregate", {"varSpecs": {"name": "kind", "agg": "mean"}}, "'kind' is not numeric"),
        ("aggregate", {"varSpecs": {"name": "x", "agg": "n", "columnNames": ["a", "b"]}}, "2 names for 1"),
    ],
)
def test_refusals(cas, action, parameters, message):
    cas.upload(pa.table({"kind": list("abcdef"), "size": [1] * 6, "x": range(6)}), casOut="small")
    with pytest.raises(casita.CASError, match=message):
        cas.retrieve(action, **{"table": "small", **parameters})


def test_several_sets_of_by_variables(small):
    result = small.mdSummary(inputs="x", subSet="sum", sets=[{"groupBy": "kind"}, {"groupBy": "size"}])
    assert list(result)[:2] == ["ByGroupSet1.ByGroupInfo", "ByGroupSet1.ByGroup1.MDSummary"]
    sums = {key: list(table["Sum"]) for key, table in result.concat_bygroups().items()}
    assert sums == {"ByGroupSet1.MDSummary": [20, 10, 1], "ByGroupSet2.MDSummary": [16, 5, 10]}


def test_a_failover_changes_no_digit(mpp):
    mpp.upload(sales(100_000), casOut={"name": "sales", "maxMemSize": "1M", "copies": 1})

    def answers():
        table = mpp.CASTable("sales", groupBy="region")
        drawn = sorted(table.stratified(sampPct=1, seed=1).casTable.to_numpy("id"))
        return table.summary().concat_bygroups().Summary.to_numpy().tolist(), drawn

    before = answers()
    mpp.failNode(node="worker2")
    assert answers() == before


def test_the_limit_of_by_groups_counts_formatted_levels(make_cas):
    session = make_cas(maxTableMem="16K")
    session.upload({"k": [row / 1000 for row in range(9000)]}, casOut="t")
    table = {"name": "t", "groupBy": {"name": "k", "format": "2."}}
    assert len(session.summary(table=table, groupByLimit=10)["ByGroupInfo"]) == 10
    with pytest.raises(casita.ParameterError, match="more than 9 by-groups"):
        session.summary(table=table, groupByLimit=9)
