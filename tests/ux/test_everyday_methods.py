"""CASTable's pandas-like methods, against pandas itself."""

import datetime as dt
import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import casita
from support import sales


@pytest.fixture
def df():
    frame = sales(500).to_pandas()
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["id"] * 7, unit="h")
    return frame


@pytest.fixture
def t(any_cas, df):
    return any_cas.upload_frame(df, casOut={"name": "sales", "maxMemSize": "4K"})


def same(ours, theirs):
    check = assert_frame_equal if isinstance(theirs, pd.DataFrame) else assert_series_equal
    check(ours, theirs, check_dtype=False, check_index_type=False)


CONDITIONS = [
    lambda t: t["qty"] > 7,
    lambda t: 3 >= t["qty"],  # noqa: SIM300
    lambda t: (t["region"] == "east") | ~(t["qty"] != 2),
    lambda t: (t["price"] * t["qty"] > 400) & (t["region"] != "west"),
    lambda t: t["price"].isna(),
    lambda t: t["price"].between(10, 20),
    lambda t: t["region"].isin(["east", "it's"]),
    lambda t: t["qty"].isin(np.array([1, -2, 3])),
    lambda t: t["qty"].isin([]),
    lambda t: t["region"].str.contains("^(?:no|so).*h$"),
    lambda t: t["region"].str.contains("EST", case=False),
    lambda t: t["region"].str.startswith("eastern") | t["region"].str.endswith("th"),
    lambda t: t["day"] >= "2024-03-01",
    lambda t: t["day"] < pd.Timestamp("2024-01-03 01:00:00.5"),
    lambda t: t["day"] + dt.timedelta(days=30) < np.datetime64("2024-02-10"),
    lambda t: (t["day"].dt.month == 2) & (t["day"].dt.hour < 4),
    lambda t: np.float64(2) * t["qty"] > t["customer"],
]

VALUES = [
    lambda t: t["price"] / t["qty"] - 1,
    lambda t: 10 - t["qty"] ** 2,
    lambda t: (-2) ** t["qty"] * -1.5e-7,
    lambda t: (t["qty"] - 5) % 3 + (t["qty"] - 5) % -4 + (t["qty"] - 5) // 2,
    lambda t: abs(-t["price"]).fillna(0),
    lambda t: (t["price"] / 7.01).round(1),
    lambda t: "a " + t["region"].str.upper() + "" + t["region"],
    lambda t: t["qty"] > 4,
    lambda t: t["day"] + dt.timedelta(minutes=1),
]


def test_conditions_choose_the_rows_that_pandas_does(t, df):
    for at, condition in enumerate(CONDITIONS):
        assert sorted(t[condition(t)]["id"]) == list(df[condition(df)]["id"]), at


def test_expressions_give_the_values_that_pandas_does(t, df):
    for value in VALUES:
        same(value(t).to_pandas().rename(None), value(df).rename(None))


def test_missing_is_below_every_number_as_in_sas(t, df):
    assert len(t[t["price"] < 5]) == (df["price"].fillna(-1) < 5).sum()
    assert len(t[t["price"] == None]) == df["price"].isna().sum()  # noqa: E711
    assert np.isnan(t.sort_values("price").head(1)["price"][0])


def test_choices_chain_and_leave_the_first_handle_alone(t, df):
    chosen = t.query("qty > 2 or qty = 1")[t.region == "east"].assign(total=lambda t: t.qty * t.price)
    narrow = chosen.query("total > 100")[["QTY", "id"]]
    same(
        narrow.to_pandas(),
        df.query("qty != 2 and region == 'east' and qty * price > 100")[["qty", "id"]].reset_index(drop=True),
    )
    assert chosen.columns == [*df.columns, "total"] and t.columns == list(df.columns)
    assert "ID" in narrow and "total" not in narrow and narrow.shape == (len(narrow.to_arrow()), 2)


def test_an_assigned_column_can_be_assigned_again(t, df):
    t["y"] = t["qty"] + 1
    large = t["y"] > 5
    t["Y"] = t["y"] * 2
    t["label"] = "none"
    same(
        t[large][["y", "label"]].head(3),
        df[df.qty > 4]
        .assign(y=(df.qty + 1) * 2, label="none")[["y", "label"]]
        .head(3)
        .reset_index(drop=True),
    )
    with pytest.raises(casita.ParameterError, match="by 'y'"):
        t.query("y > 4").assign(y=0)
    with pytest.raises(casita.ParameterError, match="by 'y'"):
        t.sort_values("Y").assign(y=0)


def test_head_tail_and_sorting(t, df):
    for n in (0, 3, 600, -497, -600):
        same(t.head(n), df.head(n))
        same(t.tail(n).reset_index(drop=True), df.tail(n).reset_index(drop=True))
    assert list(t.tail(2).index) == [498, 499]
    order = {"by": ["region", "id"], "ascending": [True, False]}
    ordered, expected = t.sort_values(**order), df.sort_values(**order).reset_index(drop=True)
    same(ordered.to_pandas(), expected)
    same(ordered.tail(), expected.tail())
    same(ordered["qty"].head(), expected["qty"].head())
    assert list(ordered.to_numpy("id")) == pa.table(ordered)["id"].to_pylist() == list(expected["id"])
    assert list(-(t["qty"] * 2).sort_values()) == list(-(df["qty"] * 2).sort_values())
    assert list(ordered.fetch(to=3).Fetch["id"]) == list(expected["id"][:3])
    assert list(t.nsmallest(3, "price")["price"]) == list(df.nsmallest(3, "price")["price"])
    assert list(t.nlargest(3, "price")["price"]) == list(df.nlargest(3, "price")["price"])


STATISTICS = ["count", "nunique", "sum", "mean", "min", "max", "std", "var", "sem", "skew", "median"]


@pytest.mark.parametrize("by", [None, "region", ["region", "qty"]])
def test_statistics_equal_pandas(t, df, by):
    ours, theirs = (t, df) if by is None else (t.groupby(by), df.groupby(by))
    for name in STATISTICS:
        same(getattr(ours[["price", "customer"]], name)(), getattr(theirs[["price", "customer"]], name)())
        value, expected = getattr(ours["price"], name)(), getattr(theirs["price"], name)()
        assert value == pytest.approx(expected) if by is None else same(value, expected) is None
    same(ours.count(), theirs.count())
    same(
        ours[["price", "id"]].agg(["max", "count", "median"]),
        theirs[["price", "id"]].agg(["max", "count", "median"]),
    )
    for wanted in ({"price": "mean", "id": "max"}, {"price": ["min", "sum"], "id": ["min"]}):
        same(ours.agg(wanted), theirs.agg(wanted))
    same(ours["customer"].value_counts().sort_index(), theirs["customer"].value_counts().sort_index())
    same(
        ours["price"].value_counts(normalize=True).sort_index(),
        theirs["price"].value_counts(normalize=True).sort_index(),
    )


def test_text_and_dates_have_the_statistics_that_suit_them(t, df):
    assert (t["region"].min(), t["region"].max()) == ("centre", "west")
    assert t["day"].max() == df["day"].max()
    same(t.groupby("region")["day"].min(), df.groupby("region")["day"].min())
    same(t.mean(), df.mean(numeric_only=True))
    same(t["region"].value_counts(), df["region"].value_counts())
    assert list(t["region"].unique()) == sorted(df["region"].unique())
    assert t["price"].nunique(dropna=False) == df["price"].nunique(dropna=False)
    assert (t["qty"] > 4).value_counts().to_dict() == (df["qty"] > 4).value_counts().to_dict()
    same(t[["qty", "price"]].corr(), df[["qty", "price"]].corr())


def test_missing_keys_form_a_group_unless_dropped(any_cas, t, df):
    for dropna in (False, True):
        same(t.groupby("price", dropna=dropna).size(), df.groupby("price", dropna=dropna).size())
        same(t.groupby("price", dropna=dropna)["qty"].sum(), df.groupby("price", dropna=dropna)["qty"].sum())
    assert list(any_cas.tableInfo().TableInfo["Name"]) == ["SALES"]


def test_describe_uses_sas_quartiles(t, df):
    numbers = df.drop(columns=["region", "day"])
    expected = numbers.describe()
    for share in (0.25, 0.75):
        quantiles = np.nanquantile(numbers, share, axis=0, method="averaged_inverted_cdf")
        expected.loc[f"{share:.0%}"] = quantiles
        assert list(t.quantile([share, 1]).loc[share]) == pytest.approx(quantiles)
    same(t.describe(), expected)
    same(t["price"].describe(), expected["price"])
    same(t["region"].describe(), df["region"].describe())
    everything = t.describe(include="all")
    assert list(everything) == list(df) and everything["day"]["min"] == df["day"].min()
    same(t.groupby("region")["qty"].describe([]), df.groupby("region")["qty"].describe([0.5]))
    same(t.groupby("region")["qty"].quantile([0, 1]), df.groupby("region")["qty"].quantile([0, 1]))


def test_no_rows(t):
    none = t[t["id"] < 0]
    assert none["qty"].count() == 0 and np.isnan(none["qty"].mean()) and none["region"].min() is None
    assert none.groupby("region").mean().empty and none["region"].value_counts().empty
    assert list(none.describe().loc["count"]) == [0] * 4


def test_dtypes_and_info(t, df):
    assert list(t.dtypes) == ["int64", "varchar", "double", "double", "double", "datetime"]
    t.info(out := io.StringIO())
    present = df["price"].count()
    assert f"price double {present} {500 - present}" in " ".join(out.getvalue().split())


def test_sas_dates_meet_python_dates_in_their_own_unit(cas):
    columns = [{"name": "d", "format": "DATE9."}, {"name": "moment", "format": "DATETIME20."}]
    days = np.arange(23375.0, 23380.0)  # From 31 December 2023.
    t = cas.upload_frame({"d": days, "moment": days * 86400 + 3600}, vars=columns)
    for column in ("d", "moment"):
        for edge in (dt.date(2024, 1, 3), dt.datetime(2024, 1, 2, 12), "2024-01-03"):
            assert len(t[t[column] >= edge]) == 2
    assert len(t[t["moment"] > t["d"] + 1]) == 0
    assert (t["d"] + dt.timedelta(days=2)).head(1)[0] == pd.Timestamp("2024-01-02")
    assert t["d"].isin([dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 9)]).sum() == 1


AWKWARD = st.text("ab'\"n;/*\\$%_(){}=é<\n& .", min_size=1, max_size=8).filter(
    lambda text: text == text.strip()
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(name=AWKWARD, value=AWKWARD)
def test_names_and_values_stay_text(cas, name, value):
    values = [value, f"x{value}", "' or 1=1 or '"]
    t = cas.upload_frame({name: values, "number": [1.0, 2, 4]}, casOut={"name": "t", "replace": True})
    column = t[name]
    assert list(t[column == value]["number"]) == list(t[column.isin([value])]["number"]) == [1]
    assert list(column.str.endswith(value)) == [text.endswith(value) for text in values]
    assert list(column.str.contains(value, regex=False)) == [value in text for text in values]
    assert list(t.assign(**{f"z{name}": column + value})[f"z{name}"]) == [text + value for text in values]
    assert t.groupby(name)["number"].sum()[value] == 1


def test_the_last_date_survives_both_calendars(cas):
    sas_date = [{"name": "sas", "format": "DATE9."}, "typed"]
    t = cas.upload_frame({"sas": [2936547.0, None], "typed": [dt.date.max, None]}, vars=sas_date)
    assert list(t.max()) == [pd.Timestamp(dt.date.max)] * 2
    assert t[t["typed"].isna()]["typed"].max() is pd.NaT


def test_large_integers_compare_exactly(cas):
    t = cas.upload_frame({"id": [2**53, 2**53 + 1]})
    assert list(t[t["id"] == 2**53 + 1]["id"]) == list(t[t["id"].isin([2**53 + 1])]["id"]) == [2**53 + 1]


def test_parameters_can_be_set_as_swat_sets_them(t, df):
    t.where, t.vars = "qty = 9", ["id"]
    assert t.shape == ((df["qty"] == 9).sum(), 1) and t.where == "qty = 9"


def test_a_pickled_handle_keeps_its_order_and_columns(t):
    t.promote()
    derived = t.assign(y=t["qty"] * 2).sort_values("id", ascending=False)
    same(pickle.loads(pickle.dumps(derived)).head(), derived.head())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda t: t["prise"], "Did you mean 'price'"),
        (lambda t: t[["id"]]["qty"], "'qty' does not exist"),
        (lambda t: t.prise, "no method, action or column 'prise'. Did you mean 'price'"),
        (lambda t: t["qty"].fillna(t["day"]), "cannot hold a datetime"),
        (lambda t: t[0], "a name, a list of names or a condition"),
        (lambda t: t[t["qty"]], "by a condition"),
        (lambda t: 1 < t["qty"] < 3, "neither true nor false"),
        (lambda t: t["qty"] > 1 & t["id"], "each in brackets"),
        (lambda t: t["qty"] == "3", "'qty' is a number column"),
        (lambda t: t["region"] * 2, "Text can only be added"),
        (lambda t: t["day"] > "3/4/24", "Write one like '2024-01-31'"),
        (lambda t: t["region"].mean(), "none of these is numeric"),
        (lambda t: t.agg("mode"), "no statistic 'mode'"),
        (lambda t: t.quantile(50), "from 0 to 1"),
        (lambda t: t[t.query("id > 3")["qty"] > 1], "fewer rows"),
        (lambda t: t[t.session.upload_frame({"qty": [1.0]})["qty"] > 1], "another table"),
        (lambda t: t.groupby("region").head(), "do not go by group"),
        (lambda t: len(t.with_params(wher="id > 3")), "Did you mean 'where'"),
    ],
)
def test_mistakes_are_named(cas, df, mistake, message):
    with pytest.raises(casita.ParameterError, match=message):
        mistake(cas.upload_frame(df))


def test_a_text_key_has_one_label_beside_other_keys(cas):
    table = cas.upload_frame({"k": ["a ", "a", None, ""], "w": list("pqpq"), "x": [1, 2, 3, 4]})
    for found, rows in (
        (table.groupby(["k", "w"]).x.sum(), [1, 2]),
        (table.groupby(["k", "w"]).size(), [1, 1]),
    ):
        assert list(found.loc["a"]) == rows and len(found.unstack()) == 2


def test_grouped_quantiles_keep_their_order_whatever_the_keys_name(cas):
    groups = cas.upload_frame({"_Value_": [2, 1, 1], "x": [5.0, 1.0, 3.0]}).groupby("_Value_")
    found = groups["x"].quantile([1, 0])
    assert list(found.items()) == [((1, 1), 3), ((1, 0), 1), ((2, 1), 5), ((2, 0), 5)]


@pytest.mark.parametrize(
    "call",
    [lambda g: g.x.unique(), lambda g: g.x.agg(np.mean), lambda g: g.agg([len]), lambda g: g.x.quantile([])],
)
def test_what_groups_cannot_do_is_refused(cas, call):
    with pytest.raises(casita.ParameterError):
        call(cas.upload_frame({"k": [1], "x": [1.0]}).groupby("k"))


def test_a_notebook_shows_bytes_that_are_not_text(cas):
    assert r"\xff" in cas.upload_frame({"k": [b"\xff"]})._repr_html_()
