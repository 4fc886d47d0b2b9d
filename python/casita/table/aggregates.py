"""The statistics that tables and columns have alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..errors import ParameterError
from . import statistics
from .selection import Selection
from .statistics import Statistic

if TYPE_CHECKING:
    import pandas as pd


class Aggregates:
    """Each gives a value for each column that suits it and, after `groupby`, for each group.

    Missing values are left out, and a statistic of none is missing.
    """

    def _measured(self) -> Selection:
        raise NotImplementedError

    def _shaped(self, frame: pd.DataFrame) -> Any:
        """What the caller gets for a frame with a row for each group and a column for each column."""
        if self._measured()._groups():
            return frame
        return statistics.exact_series({name: values.iloc[0] for name, values in frame.items()})

    def _aggregate(self, statistic: Statistic) -> Any:
        table = self._measured()
        kinds = statistics.suited(table._kinds(), [statistic])
        return self._shaped(statistics.compute(table, kinds, [statistic])[statistic])

    def _extreme(self, statistic: str) -> Any:
        return self._aggregate(statistic)

    def count(self) -> Any:
        """The number of values that are not missing."""
        return self._aggregate("count")

    def nmiss(self) -> Any:
        """The number of missing values."""
        return self._aggregate("nmiss")

    def nunique(self, dropna: bool = True) -> Any:
        """The number of distinct values."""
        table = self._measured()
        return self._shaped(
            statistics.distinct(table, list(statistics.suited(table._kinds(), ["nunique"])), dropna)
        )

    def sum(self, **numpy: Any) -> Any:
        check_numpy(numpy)
        return self._aggregate("sum")

    def mean(self, **numpy: Any) -> Any:
        check_numpy(numpy)
        return self._aggregate("mean")

    def min(self, **numpy: Any) -> Any:
        check_numpy(numpy)
        return self._extreme("min")

    def max(self, **numpy: Any) -> Any:
        check_numpy(numpy)
        return self._extreme("max")

    def std(self, ddof: int = 1, **numpy: Any) -> Any:
        check_numpy(numpy)
        return self._aggregate("std") if ddof == 1 else self.var(ddof) ** 0.5

    def var(self, ddof: int = 1, **numpy: Any) -> Any:
        check_numpy(numpy)
        if ddof == 1:
            return self._aggregate("var")
        table = self._measured()
        found = statistics.compute(table, statistics.suited(table._kinds(), ["var"]), ["var", "count"])
        squares = found["var"].mask(found["count"] == 1, 0) * (found["count"] - 1)
        return self._shaped(squares / (found["count"] - ddof).where(found["count"] > ddof))

    def sem(self) -> Any:
        """The standard error of the mean."""
        return self._aggregate("sem")

    def skew(self) -> Any:
        return self._aggregate("skew")

    def kurt(self) -> Any:
        return self._aggregate("kurt")

    def median(self) -> Any:
        return self._aggregate("median")

    def quantile(self, q: float | Iterable[float] = 0.5) -> Any:
        """By SAS's default definition, which takes a value or the mean of two. pandas interpolates."""
        import numpy as np
        import pandas as pd

        if not isinstance(q, Iterable):
            return self._aggregate(float(q))
        table, shares = self._measured(), [float(share) for share in q]
        if not shares:
            raise ParameterError("Give at least one quantile.")
        found = statistics.compute(table, statistics.suited(table._kinds(), shares), shares)
        frame = pd.concat({share: found[share] for share in shares})
        if table._groups():
            by_group = np.arange(len(frame)).reshape(len(set(shares)), -1).T.ravel()
            frame = frame.reorder_levels([*range(1, frame.index.nlevels), 0]).iloc[by_group]
        return self._columns_of(frame if table._groups() else frame.droplevel(1))

    def _columns_of(self, frame: pd.DataFrame) -> Any:
        """The frame for a table, and its one Series for a column."""
        return frame

    def size(self) -> Any:
        """The number of rows, of each group if there are groups."""
        table = self._measured()
        return statistics.counts(table, table._groups(), raw=False) if table._groups() else len(table)


def check_numpy(given: dict[str, Any]) -> None:
    """`np.mean(column)` calls `column.mean(axis=None, dtype=None, out=None)`."""
    for key, value in given.items():
        if key not in ("axis", "dtype", "out") or not (value is None or (key, value) == ("axis", 0)):
            raise ParameterError(
                f"A statistic takes no {key}={value!r}. Call it on to_numpy() or to_pandas()."
            )
