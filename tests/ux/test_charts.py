"""What `t.plot` draws, against NumPy and pandas."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import casita
from support import sales

ROWS = sales(3000).to_pandas()


@pytest.fixture
def table(mpp):
    plt.switch_backend("agg")
    yield mpp.upload_frame(ROWS, casOut="t")
    plt.close("all")


def heights(ax):
    return [bar.get_height() for bar in ax.patches]


def test_histograms(table):
    expected = list(np.histogram(ROWS.price.dropna(), 7)[0])
    assert (
        heights(table.price.hist(bins=7)) == heights(table.plot(y="price", kind="hist", bins=7)) == expected
    )
    assert heights(table.hist(["qty", "price"], bins=7)[0, 1]) == expected


def test_a_histogram_of_a_range(table):
    assert heights(table.qty.hist(bins=3, range=(2, 5))) == list(np.histogram(ROWS.qty, 3, (2, 5))[0])


def test_bars(table):
    assert heights(table.plot.bar("region", "price")) == pytest.approx(
        list(ROWS.groupby("region").price.mean())
    )
    plt.close("all")
    assert sorted(heights(table.region.plot.bar())) == sorted(ROWS.region.value_counts())
    with pytest.raises(casita.ParameterError, match="up to 200"):
        table.plot.bar("id")


def test_a_line_a_scatter_and_a_box(table):
    line = table.plot("qty", "price").lines[0].get_xydata()
    np.testing.assert_allclose(line, ROWS.groupby("qty").price.mean().reset_index())
    assert table.plot.scatter("qty", "price").collections[0].get_array().sum() == ROWS.price.count()
    levels = {level for part in table.plot.box("price").lines for level in part.get_ydata()}
    assert {ROWS.price.min(), ROWS.price.max(), ROWS.price.median()} <= levels
