"""Upserts, batches and `whereTable`, against plain Python."""

import datetime as dt
import random
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import casita
from edge_values import COLUMNS
from support import LAYOUTS, by_id, cache_files, details, sales, seeds

TYPED = {name: column for family in COLUMNS.values() for name, column in family.items()}


def merged(old, new, on):
    """The rows afterwards, and how many were updated and inserted."""

    def key(row):
        return tuple((row[name] or "").rstrip(" ") if name == "s" else row[name] for name in on)

    by_key, held = {key(row): row for row in new}, set(map(key, old))
    added = [row for row in new if key(row) not in held]
    return (
        [by_key.get(key(row), row) for row in old] + added,
        sum(key(row) in by_key for row in old),
        len(added),
    )


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), {"memoryFormat": "DVR", "compress": True}], ids=str)
def test_rows_are_replaced_and_added_and_the_layout_stays(any_cas, layout):
    old, new = sales(5000), sales(700, seed=1, first_id=4600)
    table = any_cas.upload_frame(
        old, casOut={"name": "t", "maxMemSize": "8K", "indexVars": "customer", **layout}
    )
    shape = table.tableInfo().TableInfo[["Repeated", "PartitionedBy", "IndexedColumns"]]
    done = table.upsert(new, on=["id"])
    assert (done.rowsUpdated, done.rowsInserted) == (400, 300)
    expected = pa.concat_tables([old[:4600], new])
    assert by_id(table).to_pylist() == expected.to_pylist()
    assert table.tableInfo().TableInfo[list(shape)].equals(shape)
    assert len(table.query("customer = 7")) == expected["customer"].to_pylist().count(7)
    # A row in the wrong bucket would make a second group of its key.
    groups = any_cas.sql("select region, count(*) as n from t group by region").to_pandas()
    assert (
        dict(zip(groups.region, groups.n, strict=True))
        == expected.to_pandas().region.value_counts().to_dict()
    )


def test_random_keys_of_every_type(mpp):
    for seed in seeds(40):
        chance = random.Random(seed)
        on = chance.sample(sorted(TYPED), chance.randint(1, 2))
        names = [*on, chance.choice(sorted(set(TYPED) - set(on)))]
        schema = pa.schema([(name, TYPED[name][0]) for name in names])

        def rows(count, chance=chance, names=names, schema=schema):
            values = {name: chance.choices([*TYPED[name][1], None], k=count) for name in names}
            return pa.table(values, schema)

        old, new = rows(chance.choice([0, 5, 300])), rows(20)
        first = [at for at in range(20) if merged(new[:at].to_pylist(), new[at : at + 1].to_pylist(), on)[2]]
        new = new.take(first)
        table = mpp.upload_frame(old, casOut={"name": "t", "replace": True, "maxMemSize": "1K"})
        done = table.upsert(new, on=on)
        outcome = table.to_arrow().to_pylist(), done.rowsUpdated, done.rowsInserted
        assert outcome == merged(old.to_pylist(), new.to_pylist(), on), seed


def test_only_blocks_with_a_match_are_rewritten(mpp):
    table = mpp.upload_frame(sales(20_000), casOut={"name": "t", "maxMemSize": "16K"})
    before = set(cache_files(mpp))
    done = table.upsert(sales(1, seed=2, first_id=12_345), on="id")
    after = set(cache_files(mpp))
    assert len(before - after) == len(after - before) == 2 and done.performance.blocks_read < 10
    assert table.to_arrow()["id"].to_pylist() == list(range(20_000))


@pytest.mark.parametrize("target_rows", [0, 10])
def test_a_repeated_key_is_named_and_changes_nothing(any_cas, target_rows):
    table = any_cas.upload_frame(sales(target_rows), casOut="t")
    twice = pa.concat_tables([sales(50, first_id=100), sales(50, first_id=100)[7:8]])
    with pytest.raises(casita.DataError, match=f"repeats the key id = 107, region = '{twice['region'][7]}'"):
        table.upsert(twice, on=["id", "region"])
    assert len(table) == target_rows and len(table.versions()) == 1


def test_the_source_is_a_table_a_file_or_a_frame(cas, src):
    table = cas.upload_frame({"code": ["007", "008"], "qty": [1, 2]}, casOut="t")
    (src / "day.csv").write_text("qty,code\n5,007\n6,010\n")
    table.upsert({"name": "day.csv", "caslib": "src"}, on="code")
    table.upsert(src / "day.csv", on="code", where="qty > 5")
    table.upsert(pd.DataFrame({"code": ["008"], "qty": [9.0]}), on="code")
    cas.table.upsert(source=table.query("qty = 5").with_params(vars=["code", "qty"]), target="t", on="code")
    assert table.to_arrow().to_pydict() == {"code": ["007", "008", "010"], "qty": [5, 9, 6]}


def test_merge_adds_columns_and_keeps_those_that_the_source_lacks(mpp):
    table = mpp.upload_frame({"id": [1, 2], "a": ["x", "y"]}, casOut="t")
    with pytest.raises(casita.ParameterError, match="no column 'b'"):
        table.upsert({"id": [2, 3], "b": [0.5, 1.5]}, on="id")
    table.upsert({"id": [2, 3], "b": [0.5, 1.5]}, on="id", schema="merge")
    assert table.to_arrow().to_pydict() == {"id": [1, 2, 3], "a": ["x", "y", None], "b": [None, 0.5, 1.5]}


def test_a_filtered_target_is_refused(cas):
    with pytest.raises(casita.ParameterError, match="whole target"):
        cas.upload_frame(sales(5)).query("id > 2").upsert(sales(1), on="id")


def test_a_sorted_partitioning_makes_no_false_claim(mpp):
    table = mpp.upload_frame(sales(500), casOut={"name": "t", "partition": "id", "orderBy": "price"})
    assert table.tableInfo().TableInfo.OrderedBy[0] == "price"
    table.upsert(sales(50, seed=3), on="id")
    assert list(table.tableInfo().TableInfo.loc[0, ["PartitionedBy", "OrderedBy"]]) == ["id", ""]


def test_a_batch_is_taken_once_by_any_session_until_it_is_rolled_back(make_cas):
    first = make_cas(workers=2)
    table = first.upload_frame(sales(10), casOut={"name": "t", "promote": True, "keepVersions": 5})
    assert table.append(sales(5, first_id=10), batchId="monday").rowsAppended == 5
    again = make_cas(first.root).CASTable("t")
    skipped = again.append(sales(5, first_id=10), batchId="monday")
    assert skipped.rowsAppended == 0 and "already taken the batch 'monday'" in skipped.messages[0]
    assert again.upsert(sales(1, first_id=99), on="id", batchId="monday").rowsInserted == 0
    assert table.clone("twin").append(sales(1), batchId="monday").rowsAppended == 0
    table.restore(version=1)
    assert again.upsert(sales(1, first_id=99), on="id", batchId="monday").rowsInserted == 1
    table.restore(version=2)
    assert table.append(sales(1), batchId="monday").rowsAppended == 0 and len(table) == 15


def test_a_failed_batch_is_not_taken(cas):
    table = cas.upload_frame({"id": [1]})
    with pytest.raises(casita.DataError):
        table.append({"id": [1.5]}, batchId=7)
    assert table.append({"id": [2]}, batchId=7).rowsAppended == 1


def test_where_table_picks_rows_for_any_action(any_cas):
    rows = sales(3000)
    table = any_cas.upload_frame(rows, casOut={"name": "t", "maxMemSize": "4K"})
    any_cas.upload({"ID": [5.0, 5.0, 2999.0, 7.5, None, 8.0], "why": list("aaaaab")}, casOut="gone")
    picked = table.with_params(whereTable={"name": "gone", "where": "why = 'a'"})
    assert picked.to_arrow()["id"].to_pylist() == [5, 2999] and len(picked.query("id > 5")) == 1
    assert picked.summary(inputs="id").Summary.Sum[0] == 3004
    assert pa.table(picked.copyTable().casTable).num_rows == 2
    assert picked.update(set=[{"var": "qty", "value": 0}]).rowsUpdated == 2
    assert any_cas.deleteRows(table={"name": "t", "whereTable": "gone"}).rowsDeleted == 3
    assert table.to_arrow()["id"].to_pylist() == [n for n in range(3000) if n not in (5, 8, 2999)]


def test_where_table_takes_vars_and_skips_blocks(cas):
    table = cas.upload_frame(sales(3000), casOut={"name": "t", "maxMemSize": "4K"})
    keys = cas.upload_frame(sales(2, seed=9, first_id=70))
    assert len(table.with_params(whereTable=keys)) == 0
    counted = table.with_params(whereTable=keys[["id"]]).recordCount()
    assert counted.RecordCount.N[0] == 2 and counted.performance.blocks_read < details(table).Active / 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"other": [1]}, "no column in common"), ({"id": ["1"]}, "'id' is"), ({"id": [dt.date.min]}, "'id' is")],
)
def test_keys_that_cannot_match_are_refused(cas, keys, message):
    table = cas.upload_frame({"id": [Decimal(1)]})
    with pytest.raises(casita.ParameterError, match=message):
        table.with_params(whereTable=cas.upload_frame(keys)).deleteRows()
