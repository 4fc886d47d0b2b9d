"""Matrices, against NumPy and the files on disk."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import casita
from support import LAYOUTS, assert_ledger_equals_files, cache_bytes, sales, seeds

NUMBERS = ["id", "qty", "price"]
TYPES = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "float32", "float64"]


def stacked(rows, columns=NUMBERS):
    return np.column_stack([rows[name].to_numpy() for name in columns])


def matrix_bytes(session):
    usage = session.cache.usage().Usage
    return usage["Bytes"][usage["Purpose"] == "matrix"].sum()


def file_of(array):
    """The inode that is mapped where the array lies."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if start <= array.ctypes.data < end:
            return int(line.split()[4])


def inode_and_sum(table):
    matrix = table.to_numpy(["id", "qty"], shared=True)
    return file_of(matrix), matrix.sum()


@pytest.mark.parametrize("shared", [False, True])
def test_a_matrix_is_what_numpy_stacks(any_cas, shared):
    for seed in seeds(25):
        random = Random(seed)
        values, rows = np.random.default_rng(seed), random.choice([0, 1, 7, 5000])
        columns = {
            f"c{at}": values.integers(0, 100, rows).astype(own)
            for at, own in enumerate(random.sample(TYPES, random.randint(1, 3)))
        }
        table = any_cas.upload_frame(columns, casOut={"name": "t", "replace": True, "maxMemSize": "4K"})
        order, dtype = random.choice("CF"), random.choice([None, None, "float32", "int64"])
        found = table.to_numpy(list(columns), dtype=dtype, order=order, shared=shared)
        stored = table.to_pandas()
        expected = np.column_stack(
            [stored[name].to_numpy().astype(own.dtype) for name, own in columns.items()]
        )
        np.testing.assert_array_equal(found, expected, str(seed))
        assert (
            found.dtype == (dtype or expected.dtype)
            and found.flags[order]
            and found.flags.writeable != shared
        ), seed


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("shared", [False, True])
def test_filters_order_and_missing_values(mpp, layout, shared):
    rows = sales(3000)
    table = mpp.upload_frame(rows, casOut={"name": "t", **layout})
    chosen = table[table["qty"] > 3].assign(twice=table["price"] * 2).sort_values("id", ascending=False)
    expected = stacked(rows)[rows["qty"].to_numpy() > 3][::-1]
    found = chosen.to_numpy([*NUMBERS, "twice"], shared=shared)
    np.testing.assert_array_equal(found, np.column_stack([expected, expected[:, 2] * 2]))
    np.testing.assert_array_equal(table.to_numpy(NUMBERS, shared=shared), stacked(table.to_arrow()))
    with pytest.raises(casita.DataError, match="'price' has a missing value"):
        table.to_numpy(NUMBERS, dtype="int64", shared=shared)


def test_scikit_learn_takes_handles(mpp):
    x = np.random.default_rng(0).normal(size=(500, 2))
    table = mpp.upload_frame({"a": x[:, 0], "b": x[:, 1], "y": x @ [2, -3] + 1})
    model = LinearRegression().fit(table[["a", "b"]], table["y"])
    assert [*model.coef_, model.intercept_] == pytest.approx([2, -3, 1])
    assert np.asarray(table).shape == table.to_numpy().shape == (500, 3)


def test_an_uploaded_matrix_comes_back(any_cas):
    x = np.arange(3000, dtype="float32").reshape(1000, 3)
    table = any_cas.upload_frame({"X": np.asfortranarray(x), "id": np.arange(1000)}).sort_values("id")
    assert table.to_arrow()["X"].type == pa.list_(pa.float32(), 3)
    for shared in (False, True):
        np.testing.assert_array_equal(table.to_numpy("X", shared=shared), x, strict=True)
        assert table.to_numpy(["X", "id"], shared=shared, order="F")[5].tolist() == [15, 16, 17, 5]


def test_text_is_objects_and_cannot_be_shared(cas):
    table = cas.upload_frame({"n": [1], "s": ["a"]})
    assert table.to_numpy().tolist() == [[1, "a"]]
    with pytest.raises(casita.ParameterError, match="'s' holds no numbers"):
        table.to_numpy(shared=True)


def test_processes_map_one_file_of_one_version(mpp):
    rows = sales(5000)
    table = mpp.upload_frame(rows, casOut={"name": "t", "promote": True})
    fixed = table.snapshot()
    table.query("qty > 2").deleteRows()
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        found = set(pool.map(inode_and_sum, [fixed] * 6))
    assert found == {inode_and_sum(fixed)} and found.pop()[1] == stacked(rows, ["id", "qty"]).sum()
    assert matrix_bytes(mpp) == 5000 * 2 * 8

    sent = pickle.dumps(fixed)
    del fixed
    assert matrix_bytes(mpp) == 0
    with pytest.raises(casita.NotFoundError, match="snapshot was released"):
        len(pickle.loads(sent))


def test_a_matrix_goes_with_its_version_and_its_views_stay(mpp):
    table = mpp.upload_frame(sales(2000), casOut="t")
    before = table.to_numpy("qty", shared=True)
    assert before.shape == (2000,) and matrix_bytes(mpp) == before.nbytes
    assert_ledger_equals_files(mpp)
    total = before.sum()
    table.update(set=[{"var": "qty", "value": "qty + 1"}])
    assert matrix_bytes(mpp) == 0
    assert table.to_numpy("qty", shared=True).sum() == total + 2000
    table.dropTable()
    assert cache_bytes(mpp) == 0 and before.sum() == total


def test_a_matrix_gives_way_under_a_quota(make_cas):
    session = make_cas(quota="2M")
    table = session.upload_frame({"x": np.arange(100_000.0)}, casOut="t")
    matrix = table.to_numpy(shared=True)
    session.upload({"x": np.arange(100_000.0)}, casOut="u")
    assert matrix_bytes(session) == 0 and matrix[-1, 0] == 99_999
    with pytest.raises(casita.QuotaError):
        table.to_numpy(shared=True)


def test_a_matrix_is_written_again_after_a_loss(mpp):
    table = mpp.upload_frame(sales(2000), casOut={"name": "t", "copies": 1})
    expected = table.to_numpy(NUMBERS, shared=True)
    usage = mpp.cache.usage().Usage
    mpp.builtins.failNode(node=usage["Node"][usage["Purpose"] == "matrix"].item())
    np.testing.assert_array_equal(table.to_numpy(NUMBERS, shared=True), expected)
    inode = file_of(table.to_numpy(NUMBERS, shared=True))
    next(file for file in mpp.root.rglob("*") if file.stat().st_ino == inode).unlink()
    np.testing.assert_array_equal(table.to_numpy(NUMBERS, shared=True), expected)


def test_a_matrix_on_dask(on_dask):
    table = on_dask.upload_frame(sales(2000), casOut="t")
    np.testing.assert_array_equal(table.to_numpy(NUMBERS, shared=True), stacked(table.to_arrow()))


def test_batches_hold_every_row_once(any_cas):
    rows = sales(2500)
    table = any_cas.upload_frame(rows, casOut={"name": "t", "maxMemSize": "16K"})
    before = cache_bytes(any_cas)

    def read(**options):
        batches = list(table.iter_batches(1000, NUMBERS, **options))
        assert [len(batch) for batch in batches] == [1000, 1000, 500]
        return np.concatenate(batches)

    np.testing.assert_array_equal(read(), stacked(table.to_arrow()))
    shuffled = read(shuffle=True, seed=1)
    np.testing.assert_array_equal(shuffled[np.argsort(shuffled[:, 0])], stacked(rows))
    np.testing.assert_array_equal(shuffled, read(shuffle=True, seed=1))
    assert not np.array_equal(shuffled[:, 0], read(shuffle=True, seed=2)[:, 0])
    assert cache_bytes(any_cas) == before


@pytest.mark.parametrize("shape", [(2, 1), (2, 2, 3)])
@pytest.mark.parametrize("shared", [False, True])
def test_an_array_keeps_its_shape_and_its_mask(cas, shape, shared):
    x = np.ma.masked_equal(np.arange(np.prod(shape)).reshape(shape), 1)
    found = cas.upload_frame({"X": x}).to_numpy("X", dtype=float, shared=shared)
    np.testing.assert_array_equal(found, x.astype(float).filled(np.nan), strict=True)


def test_a_date_does_not_become_a_number(cas):
    table = cas.upload_frame({"day": pa.array([0, None], pa.date32())})
    with pytest.raises(casita.ParameterError, match="'day' holds no numbers"):
        table.to_numpy(["day"], dtype="float64")
