"""`t.loc` and `t.iloc`, for reading. A table's row labels are its positions."""

from __future__ import annotations

import operator
from typing import Any

from ..errors import ParameterError
from .column import CASColumn
from .selection import Selection


class Indexer:
    """All rows, or a condition, give a handle. Rows by position are fetched, as pandas objects."""

    def __init__(self, table: Selection, by_label: bool) -> None:
        self._table, self._by_label = table, by_label

    def __setitem__(self, key: Any, value: Any) -> None:
        raise ParameterError("loc and iloc only read. Use a column's mask() with assign(), or table.update.")

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        table, names = self._table, self._names(columns)
        if names == []:
            raise ParameterError("That would leave no columns.")
        rows = rows(table) if callable(rows) else rows
        if isinstance(rows, CASColumn):
            table = table._filtered(rows._condition_on(table))
        elif not (isinstance(rows, slice) and rows == slice(None)):
            fetched = self._fetch(table._narrowed([names] if isinstance(names, str) else names), rows)
            return fetched[names] if isinstance(names, str) else fetched
        if isinstance(names, str):
            return CASColumn(table.copy(), names, table._kinds(with_keys=True)[names])
        return table._narrowed(names)

    def _names(self, key: Any) -> str | list[str]:
        import numpy as np

        every = self._table.columns
        if self._by_label and isinstance(key, slice):
            start, stop = (
                None if end is None else every.index(self._table._spelled([end], every)[0])
                for end in (key.start, key.stop)
            )
            return every[_inclusive(slice(start, stop, key.step))]
        if self._by_label and isinstance(key, str):
            return self._table._spelled([key], every)[0]
        if self._by_label and np.asarray(key).dtype != bool:
            return self._table._spelled(key, every)
        chosen = np.array(every, object)[key]
        return chosen if isinstance(chosen, str) else list(chosen)

    def _fetch(self, table: Selection, key: Any) -> Any:
        import numpy as np
        import pandas as pd

        count = len(table)
        if isinstance(key, slice):
            wanted = range(count)[_inclusive(key) if self._by_label else key]
            return (
                table._rows(min(wanted[0], wanted[-1]), max(wanted[0], wanted[-1]) + 1).iloc[:: wanted.step]
                if wanted
                else table._rows(0, 0)
            )
        if np.asarray(key).dtype == bool:
            raise ParameterError('Choose rows by position, or by a condition such as t["x"] > 0.')
        positions = [operator.index(at) for at in np.atleast_1d(key).tolist()]
        for at in positions:
            if not (0 if self._by_label else -count) <= at < count:
                raise (KeyError if self._by_label else IndexError)(
                    f"{table.name} has {count} rows, and so no row {at}."
                )
        frame = pd.concat(
            [table._rows(at % count, at % count + 1) for at in positions] or [table._rows(0, 0)]
        )
        return frame if np.ndim(key) else frame.iloc[0]


def _inclusive(labels: slice) -> slice:
    if labels.stop is None or (labels.step or 1) > 0:
        return slice(labels.start, None if labels.stop is None else max(labels.stop + 1, 0), labels.step)
    return slice(labels.start, labels.stop - 1 if labels.stop > 0 else None, labels.step)
