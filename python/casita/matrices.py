"""Several columns as one NumPy array."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _core, views
from .errors import ParameterError

if TYPE_CHECKING:
    import numpy.typing as npt
    import pyarrow as pa


def private(rows: pa.Table, dtype: Any, order: str, nullable: bool = False) -> npt.NDArray[Any]:
    """With `nullable`, the type does not depend on whether these very rows have missing values."""
    import numpy as np

    by_column = _is_by_column(order)
    if all(map(_holds_numbers, rows.schema.types)) if dtype is None else _is_plain(np.dtype(dtype)):
        return _shaped(*_core.matrix(rows, _name_of(dtype), by_column, nullable), by_column)
    return np.array(views.to_pandas(rows).to_numpy(), dtype, order="F" if by_column else "C")


def shared(session: _core.Session, table: Mapping[str, Any], dtype: Any, order: str) -> npt.NDArray[Any]:
    by_column = _is_by_column(order)
    block, name, rows, width = _core.shared_matrix(session, table, _name_of(dtype), by_column)
    return _shaped(block.view(0), name, rows, width, by_column)


def shape_of(own: pa.DataType) -> tuple[int, ...]:
    """Of one row's value."""
    from pyarrow import types

    return (own.list_size, *shape_of(own.value_type)) if types.is_fixed_size_list(own) else ()


def in_batches(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Tables of `size` rows, and then one of the rest."""
    import pyarrow as pa

    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        while rows + len(batch) >= size:
            yield pa.Table.from_batches([*waiting, batch[: size - rows]])
            batch, waiting, rows = batch[size - rows :], [], 0
        waiting.append(batch)
        rows += len(batch)
    if rows:
        yield pa.Table.from_batches(waiting)


def _shaped(flat: Any, dtype: str, rows: int, width: int, by_column: bool) -> npt.NDArray[Any]:
    array: npt.NDArray[Any] = flat.view(dtype).reshape((rows, width), order="F" if by_column else "C")
    return array


def _is_by_column(order: str) -> bool:
    if order not in ("C", "F"):
        raise ParameterError(f"`order` must be 'C', for row after row, or 'F', not {order!r}.")
    return order == "F"


def _name_of(dtype: Any) -> str | None:
    import numpy as np

    return None if dtype is None else np.dtype(dtype).name


def _is_plain(dtype: Any) -> bool:
    return bool(dtype.kind in "biu" or dtype.name in ("float32", "float64"))


def _holds_numbers(own: pa.DataType) -> bool:
    from pyarrow import types

    if types.is_fixed_size_list(own):
        return _holds_numbers(own.value_type)
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    return any(test(own) for test in tests)
