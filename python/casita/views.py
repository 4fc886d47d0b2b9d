"""Read-only views of a table's blocks, and the copies that pandas needs."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _core
from .errors import DataError, ParameterError

if TYPE_CHECKING:
    import numpy.typing as npt
    import pandas as pd
    import pyarrow as pa


class CopyNeededError(ParameterError, ValueError):
    """`copy=False` cannot be honoured. It is a ValueError too, as in NumPy."""


class Block:
    """One active block. It stays valid and unchanged, whatever happens to its table or session."""

    def __init__(self, rows: _core.Block) -> None:
        self._rows = rows
        self.node = rows.node
        """The worker that holds it."""

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Block of {len(self)} rows on {self.node}>"

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._rows.__arrow_c_array__(requested_schema)

    def to_arrow(self) -> pa.RecordBatch:
        """The rows, with buffers that point into the mapped file."""
        import pyarrow as pa

        return pa.record_batch(self._rows)

    def to_numpy(self, column: str, copy: bool | None = None) -> npt.NDArray[Any]:
        """A read-only view of a column, with NaN for a missing double.

        Text, booleans, dates and integers with missing values need a copy, which `copy=False` refuses.
        """
        position = self._rows.position(column)
        array = self._rows.view(position)
        if array is None:
            array = _through_arrow(self.to_arrow().column(position), column, copy)
        return array.copy() if copy else array


def joined(blocks: list[Block], column: str) -> npt.NDArray[Any]:
    """The column of several blocks, as one array."""
    import numpy as np
    import pyarrow as pa

    arrays = [block.to_numpy(column) for block in blocks]
    if len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    # Only some blocks have missing values, so the type is chosen for all of them together.
    values = [block.to_arrow().column(block._rows.position(column)) for block in blocks]
    return _through_arrow(pa.concat_arrays(values), column, None).copy()


def fits_double(whole_number: Any) -> bool:
    """Whether a double tells it from its neighbours."""
    return abs(int(whole_number)) < 2**53


def _would_be_rounded(values: pa.Array | pa.ChunkedArray) -> bool:
    """pyarrow makes doubles of integers among which one is missing."""
    import pyarrow as pa

    if values.null_count == 0 or values.type not in (pa.int64(), pa.uint64()):
        return False
    import pyarrow.compute as pc

    return not all(fits_double(end or 0) for end in pc.min_max(values).as_py().values())


def exact_frame(rows: pa.Table | pa.RecordBatch, **options: Any) -> pd.DataFrame:
    """As pyarrow's `to_pandas`, with nullable integers where doubles would round."""
    import pandas as pd
    import pyarrow as pa

    if rows.num_rows == 0:
        # pyarrow aborts the process on an empty list view. As any nested type, it would give objects.
        plain = [pa.nulls(0) if pa.types.is_nested(values.type) else values for values in rows.columns]
        rows = pa.table(plain, rows.column_names)
    try:
        frame: pd.DataFrame = rows.to_pandas(**options)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if rows.num_columns == 1:
            raise _unconvertible(rows.column_names[0], "pandas", error) from None
        for at in range(rows.num_columns):
            exact_frame(rows.select([at]), **options)
        raise
    for at, values in enumerate(rows.columns):
        if _would_be_rounded(values):
            nullable = pd.Int64Dtype() if values.type == "int64" else pd.UInt64Dtype()
            frame.isetitem(at, values.to_pandas(types_mapper={values.type: nullable}.get).array)
    return frame


def _unconvertible(column: str, library: str, error: Exception) -> DataError:
    return DataError(
        f"{library} cannot hold the column '{column}' ({error}). Leave it out, or use to_arrow()."
    )


def _through_arrow(values: pa.Array, column: str, copy: bool | None) -> npt.NDArray[Any]:
    import numpy as np
    import pyarrow as pa

    if pa.types.is_dictionary(values.type) and copy is not False:
        values = values.dictionary_decode()
    if pa.types.is_fixed_size_list(values.type) and values.type.list_size:
        if values.null_count:
            values = values.fill_null([None] * values.type.list_size)
        items = _through_arrow(values.flatten(), column, copy)
        return items.reshape(len(values), values.type.list_size, *items.shape[1:])
    try:
        array: npt.NDArray[Any] = values.to_numpy(zero_copy_only=copy is False)
        if _would_be_rounded(values):
            array = np.array(values.to_pylist(), dtype=object)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if copy is not False:
            raise _unconvertible(column, "NumPy", error) from None
        remedy = "Leave out copy=False, or use to_arrow()."
        raise CopyNeededError(f"NumPy needs a copy of the column '{column}' ({error}). {remedy}") from None
    array.flags.writeable = False
    return array


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """A copy, in which numbers with a SAS date, time or datetime format are such values."""
    import pyarrow as pa

    free = _available_memory()
    if free is not None and table.get_total_buffer_size() > free:
        needed = table.get_total_buffer_size()
        warnings.warn(
            f"The DataFrame needs about {needed >> 20} MB, and {free >> 20} MB are free. "
            "Choose fewer columns or rows, or use to_arrow(), which copies nothing.",
            stacklevel=3,
        )
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(at, field.with_type(pa.string()), table.column(at).cast(pa.string()))
    return exact_frame(pa.table(_core.with_dates(table)), date_as_object=False)


def _available_memory() -> int | None:
    try:
        lines = Path("/proc/meminfo").read_text().splitlines()
    except OSError:
        return None
    return next((int(line.split()[1]) << 10 for line in lines if line.startswith("MemAvailable:")), None)
