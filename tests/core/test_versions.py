"""Kept versions, restores and clones. The fixtures check that the ledger still equals the files."""

import pyarrow as pa
import pytest

import casita
from support import LAYOUTS, assert_ledger_equals_files, by_id, cache_bytes, cache_files, details, sales


def with_history(session, **layout):
    """A global table of four versions, and what each held."""
    out = {"name": "t", "promote": True, "keepVersions": 3, "maxMemSize": "8K", **layout}
    table = session.upload_frame(sales(4000), casOut=out)
    held = {1: by_id(table)}
    table.upsert(sales(20, seed=1, first_id=3990), on="id")
    held[2] = by_id(table)
    session.sql("delete from t where id < 100")
    held[3] = by_id(table)
    table.alterTable(drop=["qty"], add=["note"])
    held[4] = by_id(table)
    return table, held


def assert_holds(session, held):
    assert list(session.CASTable("t").versions().Version) == list(held)
    for number, rows in held.items():
        assert by_id(session.CASTable("t", version=number)).equals(rows), number


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_version_is_listed_read_and_restored(any_cas, layout):
    table, held = with_history(any_cas, **LAYOUTS[layout])
    assert_holds(any_cas, held)
    versions = table.versions()
    assert list(versions) == ["Version", "Time", "Action", "Rows", "Bytes"]
    assert list(versions.Action) == ["table.upload", "table.upsert", "fedSql.execDirect", "table.alterTable"]
    assert list(versions.Rows) == [4000, 4010, 3910, 3910] and versions.Time.is_monotonic_increasing
    files = set(cache_files(any_cas))
    assert table.restore(version=1).version == 5
    assert set(cache_files(any_cas)) == files
    assert_holds(any_cas, {2: held[2], 3: held[3], 4: held[4], 5: held[1]})
    table.dropTable()
    assert cache_files(any_cas) == []


def test_bytes_are_what_dropping_a_version_frees(mpp):
    table, _ = with_history(mpp)
    oldest, before = table.versions().Bytes[0], cache_bytes(mpp)
    by_purpose = mpp.cache.usage().Usage.groupby("Purpose").Bytes.sum()
    table.alterTable(keepVersions=2)
    assert before - cache_bytes(mpp) == oldest > 0 and list(table.versions().Version) == [2, 3, 4]
    table.alterTable(keepVersions=0)
    assert before - cache_bytes(mpp) == by_purpose["version"]


def test_by_default_none_is_kept(cas):
    table = cas.upload_frame(sales(10))
    table.append(sales(1))
    assert list(table.versions().Version) == [2]
    with pytest.raises(casita.NotFoundError, match="no version 1.*keepVersions"):
        table.restore(version=1)


def test_versions_go_on_across_a_replacement(make_cas):
    session = make_cas(workers=2)
    table = session.upload_frame(sales(10), casOut={"name": "t", "promote": True, "keepVersions": 2})
    for rows in (20, 30, 40):
        session.upload_frame(sales(rows), casOut="staged").promote(target="t", replace=True)
    session.close()
    table = make_cas(session.root).CASTable("t")
    assert table.versions()[["Version", "Rows"]].values.tolist() == [[2, 20], [3, 30], [4, 40]]
    table.restore(version=2)
    assert table.to_arrow().equals(sales(20))


def test_a_session_table_takes_its_versions_with_it(make_cas):
    session = make_cas()
    for name in ("t", "forgotten"):
        session.upload(sales(10), casOut={"name": name, "keepVersions": 1})
        session.upload(sales(20), casOut={"name": name, "replace": True})
    session.promote("t")
    session.close()
    later = make_cas(session.root)
    assert len(later.CASTable("t", version=1)) == 10 and len(cache_files(later)) == 2


def test_if_version_refuses_a_swap_that_would_lose_rows(make_cas):
    session = make_cas()
    table = session.upload_frame(sales(10), casOut={"name": "t", "promote": True})
    staged = table.clone("staged")
    make_cas(session.root).CASTable("t").append(sales(1))
    with pytest.raises(casita.ConflictError, match="since version 1: it is at version 2"):
        staged.promote(target="t", replace=True, ifVersion=1)
    assert len(table) == 11
    table.rebalance()
    staged.promote(target="t", replace=True, ifVersion=2)
    assert len(table) == 10


def test_a_clone_shares_files_until_either_changes(mpp):
    table = mpp.upload_frame(sales(4000), casOut={"name": "t", "maxMemSize": "8K", "partition": "region"})
    files = cache_files(mpp)
    clone = table.clone("twin", promote=True)
    assert cache_files(mpp) == files and clone.tableInfo().TableInfo.PartitionedBy[0] == "region"
    assert_ledger_equals_files(mpp)
    clone.query("id = 5").deleteRows()
    assert by_id(table).equals(sales(4000))
    table.dropTable()
    assert len(clone.to_arrow()) == 3999 and mpp.cache.verify().Problems.empty
    clone.dropTable()
    assert cache_files(mpp) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_versions_survive_changes_of_workers_and_stay_shared(make_cas, layout):
    session = make_cas(workers=3)
    table, held = with_history(session, **LAYOUTS[layout])
    before = cache_bytes(session)
    session.failNode(node="worker1")
    assert_holds(session, held)
    session.addNode(node="worker4")
    table.rebalance()
    session.removeNode(node="worker2")
    session.addNode(node="worker5")
    table.rebalance()
    # Only a block that was split is there twice.
    assert cache_bytes(session) < 1.3 * before and details(table).Skew < 2
    session.failNode(node="worker3")
    assert_holds(session, held)


def test_a_damaged_file_is_mended_for_every_version(mpp):
    _, held = with_history(mpp)
    before = cache_bytes(mpp)
    cache_files(mpp)[3].write_bytes(b"damage")
    assert mpp.cache.verify(repair=True).Problems.Repaired.all()
    assert mpp.cache.verify().Problems.empty and cache_bytes(mpp) == before
    assert_holds(mpp, held)


def test_a_backup_has_the_versions_and_batches_in_as_many_bytes(make_cas, tmp_path):
    session = make_cas(workers=2)
    table, held = with_history(session)
    table.clone("twin", promote=True).append(table.query("id = 500"), batchId="b")
    for _ in range(2):
        session.backup(tmp_path / "backup")
    restored = make_cas(tmp_path / "backup")
    assert_holds(restored, held)
    assert cache_bytes(restored) == cache_bytes(session)
    assert restored.append(source="t", target="twin", batchId="b").rowsAppended == 0


def test_kept_versions_count_against_the_quota(make_cas):
    table = make_cas(quota="1M").upload_frame(sales(10_000), casOut={"name": "t", "keepVersions": 5})
    change = {"set": [{"var": "qty", "value": "qty + 1"}]}
    table.update(**change)
    with pytest.raises(casita.QuotaError):
        table.update(**change)
    table.alterTable(keepVersions=0)
    table.update(**change)


def test_versions_of_a_mapped_table_outlive_its_file(cas):
    cas.upload_frame(sales(100)).save(name="x.arrow", caslib="src")
    table = cas.loadTable("x.arrow", caslib="src", casOut={"name": "t", "keepVersions": 1}).casTable
    table.upsert(sales(1, seed=5, first_id=100), on="id")
    cas.deleteSource("x.arrow", caslib="src")
    assert table.with_params(version=1).to_arrow().equals(sales(100)) and len(table.to_arrow()) == 101


def test_a_handle_on_a_version_reads_it_and_changes_nothing(cas):
    table, held = with_history(cas)
    old = cas.CASTable("t", version=1)
    assert old.tableInfo().TableInfo.Rows[0] == details(old).Rows == 4000 and "qty" in old._repr_html_()
    assert pa.table(old.snapshot()).equals(held[1]) and old.clone("then").to_arrow().equals(held[1])
    for change in (
        old.deleteRows,
        old.dropTable,
        lambda: old.append(sales(1)),
        lambda: old.alterTable(label="x"),
    ):
        with pytest.raises(casita.ParameterError, match="`version`"):
            change()
    assert len(table.versions()) == 4


def test_a_table_made_anew_is_not_the_version_that_was_seen(cas):
    staged = cas.upload_frame({"v": [1]}, casOut={"name": "t", "promote": True}).clone("staged")
    cas.table.dropTable(name="t")
    table = cas.upload_frame({"v": [2]}, casOut={"name": "t", "promote": True})
    with pytest.raises(casita.ConflictError, match="made anew"):
        staged.promote(target="t", replace=True, ifVersion=1)
    assert list(table.to_numpy("v")) == [2]
    table.clone("again").promote(target="t", replace=True, ifVersion=1)
