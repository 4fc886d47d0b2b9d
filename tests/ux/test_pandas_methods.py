"""Each call is made on a generated frame and on its table, and must give the same."""

import datetime as dt
import gc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import casita
from support import cache_bytes, seeds

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated", "ignore:You are merging on int and float")

WORDS = ["a,b,c", "é-x y  z", "one", ",lead", "a/b$1", "x.y,é", None]


def generated(seed, rows):
    random = np.random.default_rng(seed)
    gaps = lambda values: pd.Series(values).mask(random.random(rows) < 0.2)  # noqa: E731
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 2**53,
            "k": random.integers(0, 5, rows),
            "g": pd.Series(random.choice(["p", "q", "r"], rows), dtype="str"),
            "x": gaps(random.integers(-20, 20, rows) / 4),
            "s": pd.Series(random.choice(WORDS, rows), dtype="str"),
            "at": gaps(
                random.integers(-(10**9), 2 * 10**9, rows).astype("datetime64[s]").astype("datetime64[us]")
            ),
        }
    )


def plain(result):
    """Nested lists, in which all that is missing is None."""
    if isinstance(result, casita.CASTable | casita.CASColumn):
        result = result.to_pandas()
    if isinstance(result, pd.DataFrame):
        return [(name, plain(result[name])) for name in result.columns]
    if isinstance(result, pd.Series):
        return [plain(value) for value in result]
    if pd.isna(result) or (isinstance(result, str) and not result.strip()):
        return None
    if isinstance(result, dt.date):
        return pd.Timestamp(result)
    return (
        round(result, 9)
        if isinstance(result, float)
        else result.rstrip()
        if isinstance(result, str)
        else result
    )


def pairs(session, quick=3):
    """Frames, each as its table has it."""
    for seed in seeds(quick):
        table = session.upload_frame(
            generated(seed, [60, 400, 12][seed % 3]), casOut={"name": f"t{seed % 3}", "replace": True}
        )
        yield table.to_pandas(), table


CALLS = """
t.rename(columns={"k": "x", "x": "k"})
t.rename(columns=str.upper).query("K == 1")
t[t.k > 1].rename(columns={"k": "key"}).drop(columns=["key", "s"])
t.sort_values("id", ascending=False).rename(columns={"id": "n"}).drop(columns="n")
t.drop("x", axis=1)
t.astype({"k": "float32", "id": "str"})
t.assign(k=t.k.astype("str")).astype({"k": "int8"})
t.x.fillna(0).astype("int64")
t.k.astype(bool)
t.fillna({"x": -1, "s": "none"})
t[["k", "x"]].fillna(0)
t.isna()
t.notna().sum()
t.assign(x=t.x * 2, k=t.x)
t.assign(x=t.x + 1).assign(x=lambda t: t.x * 2).query("x >= 3")
t.assign(k=t.g).groupby("k").x.sum()
t.drop_duplicates("k")
t.drop_duplicates(["g", "x"], keep="last")
t[["x", "s"]].drop_duplicates(keep=False)
t.sort_values("id", ascending=False).drop_duplicates("g")
t.x.where(t.k > 1)
t.id.where(t.k > 1, 0)
t.g.where(t.k > 1, t.s)
t.x.mask(t.g == "p", 9)
t.x.clip(-1, 2)
t.k.clip(upper=t.x)
t.g.map({"p": 1.5, "q": 2})
t.k.map({0: "zero", 3: "three"})
t.x.map({np.nan: 1, 0.5: 2, 0: 3})
t.k.map({n: n * n for n in range(2, 3000)})
t.g.map(defaultdict(lambda: 9, p=1))
t.k.map({1: pd.Timestamp("2020-02-29 10:00")})
t.x.clip(2, -1)
t[t.k < 2].astype({"k": "bool"})
t.s.str.replace("$", "!", regex=True)
t.fillna(t[["x"]].max())
t.loc[lambda t: t.k > 2]
t.assign(x=t.x * 2).rename(columns={"s": "u"})[t.k > 1]
t[t.g != "p"].assign(g=lambda t: t.g.map({"p": "no number", "q": "1", "r": "2"})).astype({"g": "int64"})
t.eval("y = k + 1", inplace=False).eval("z = y * 2", inplace=False).assign(y=0)
t.eval("y = k + 1", inplace=False).eval("y = y * 2", inplace=False)
t.s.str.replace(".", "$1/")
t.s.str.replace(r"(\\w),(\\w)", r"\\2;\\1", regex=True)
t.s.str.replace(",", "", n=1)
t.s.str.len()
t.s.str.slice(1, 3)
t.s.str.slice(-2)
t.s.str[:-1]
t.s.str[0]
t.s.str.split(",").str[0]
t.s.str.split(",").str[1]
t.s.str.split(",").str[-1]
t.s.str.split(",").str[-2]
t.s.str.split(",", n=1).str.get(1)
t.s.str.split().str[1]
t.s.str.split().str[-1]
t.s.str.split().str[-2]
t["at"].dt.date
t["at"].dt.dayofweek
t["at"].dt.floor("15min")
t["at"].dt.floor("D")
pd.Series([f(t.x) for f in (np.sum, np.mean, np.min, np.max, np.std, np.var)])
pd.Series([np.any(t.k > 3), np.all(t.k > 0), np.all(t.k >= 0), np.any(t.k > 9)])
t.groupby("g").agg(top=("x", "max"), n=("x", "count"), rows=("x", "size"), keys=("k", "nunique"))
t.groupby("g").x.agg(low="min", mid="median")
t.pivot_table("x", "g", "k")
t.pivot_table(["x", "k"], "g", aggfunc="max")
t.pivot_table("x", "g", "k", aggfunc=["count", "mean"], fill_value=0)
t.loc[t.k == 2, ["s", "x"]]
t.loc[2:5, "k":"x"]
t.loc[3, "g"]
t.iloc[-4:, [3, 1]]
t.iloc[::-3]
t.iloc[[5, 0]]
t.iloc[7]
t.iloc[:, 1]
t.query("k == 1 or g != 'p'")
t.eval("y = k * 2 + 1", inplace=False)
"""


@pytest.mark.parametrize("call", CALLS.strip().splitlines())
def test_a_call_gives_what_pandas_gives(mpp, call):
    for frame, table in pairs(mpp):
        found, expected = (
            eval(call, {"t": own, "np": np, "pd": pd, "defaultdict": defaultdict}) for own in (table, frame)
        )
        assert plain(found) == plain(expected)


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
@pytest.mark.parametrize(
    "keys", [{"on": "k"}, {"on": ["g", "x"], "indicator": True}, {"left_on": "k", "right_on": "x"}], ids=str
)
def test_merge(any_cas, how, keys):
    other = generated(99, 9).drop(columns="id")
    right = any_cas.upload_frame(other, casOut="other")
    for frame, table in pairs(any_cas):
        found = table[table.k != 1].merge(right, how=how, **keys).to_pandas()
        expected = frame[frame.k != 1].merge(right.to_pandas(), how=how, **keys)
        found, expected = (own.drop(columns="id") for own in (found, expected))
        assert list(found.columns) == list(expected.columns)
        rows = [
            list(zip(*(values for _, values in plain(own.astype(object))), strict=True))
            for own in (found, expected)
        ]
        if how == "left":
            assert rows[0] == rows[1]
        assert sorted(rows[0], key=_order) == sorted(rows[1], key=_order)


def _order(row):
    return [repr(float(value) if isinstance(value, int) else value) for value in row]


@pytest.mark.parametrize("join", ["outer", "inner"])
def test_concat(any_cas, join):
    other = generated(99, 9)[["x", "k"]].astype(float).assign(new="n")
    for frame, table in pairs(any_cas):
        found = casita.concat([table.drop(columns="id"), other, table[table.k > 2][["k", "x"]]], join=join)
        expected = pd.concat([frame.drop(columns="id"), other, frame[frame.k > 2][["k", "x"]]], join=join)
        assert plain(found) == plain(expected)


def test_a_sample_is_repeatable_and_goes_with_its_handle(any_cas):
    table = any_cas.upload_frame({"id": np.arange(1000)})
    before = cache_bytes(any_cas)
    ids = [list(table.sample(50, random_state=seed).to_numpy("id")) for seed in (0, 0, 1)]
    assert ids[0] == ids[1] != ids[2] and len(set(ids[0])) == 50 and ids[0] != sorted(ids[0])
    assert [len(table.sample(frac=share)) for share in (0, 0.25, 1)] == [0, 250, 1000]
    gc.collect()
    assert cache_bytes(any_cas) == before


def test_a_replaced_column_is_only_the_handles(cas):
    table = cas.upload_frame({"x": [1.0, 2.0]}, casOut="t")
    table["x"] = table["x"] * 10
    assert (
        table.x.sum() == table.copyTable(casOut="u").casTable.x.sum() == 30 and cas.CASTable("t").x.sum() == 3
    )
    for change in (table.deleteRows, table.promote):
        with pytest.raises(casita.ParameterError, match="handle"):
            change()


def test_an_attribute_replaces_its_column_and_an_older_condition_on_it_is_refused(cas):
    table = cas.upload_frame({"a": [1, 2], "b": [5, 6]})
    before = table.a > 1
    table.a = table.a * 10
    del table["b"]
    assert plain(table.query("a > 15")) == [("a", [20])]
    with pytest.raises(casita.ParameterError, match="replaced column"):
        table[before]
    with pytest.raises(casita.ParameterError, match="no columns"):
        table.iloc[:, 2:]


def test_only_the_chosen_rows_are_converted(cas):
    table = cas.upload_frame({"s": ["1", "x"]})
    assert plain(table[table.s != "x"].astype("int64")) == [("s", [1])]
    with pytest.raises(casita.DataError, match="'x'"):
        table.astype("int64").head()


def test_keys_are_equal_as_in_sas(cas):
    table = cas.upload_frame({"a": ["x ", "x", "", None], "day": [dt.date(2020, 2, 1)] * 4})
    assert len(table.drop_duplicates("a")) == 2 and len(table.merge(table.head(), on="a")) == 8
    assert len(casita.concat([table, table.to_pandas()]).drop_duplicates("day")) == 1
    with pytest.raises(casita.ParameterError, match="Only one of the keys"):
        table.merge({"a": [1]})


def test_swats_ways(cas):
    table = cas.load_path("sales.csv", caslib="samples")
    rows = table.to_pandas()
    table.set_params(where="qty > 5", groupBy=["region"])
    assert (table.where, table.groupBy) == ("qty > 5", ["region"])
    table.del_params("groupby")
    table.eval("total = qty * price")
    table.sort_values("total", ascending=False, inplace=True)
    assert (
        table.head(1).total[0]
        == table.Total.max()
        == table.eval("qty * price").max()
        == (rows.qty * rows.price)[rows.qty > 5].max()
    )


def test_a_column_comes_before_a_newer_method(cas):
    table = cas.upload_frame({"sample": [1.0], "Drop": [2.0], "loc": [3.0], "Summary": [4.0]})
    assert [column.sum() for column in (table.sample, table.drop, table.loc, table.SUMMARY)] == [1, 2, 3, 4]
    assert len(casita.CASTable.sample(table, 1)) == 1
    with pytest.raises(AttributeError, match="A column has no method 'cumsum'") as refusal:
        table.loc.cumsum()
    assert "failNode" not in str(refusal.value)
