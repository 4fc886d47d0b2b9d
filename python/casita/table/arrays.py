"""A table's columns as NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .. import matrices, views
from ..errors import ParameterError
from ..views import Block, CopyNeededError
from .handle import Handle, listed

if TYPE_CHECKING:
    import numpy.typing as npt


class Arrays(Handle):
    def to_numpy_chunks(self, column: str) -> list[npt.NDArray[Any]]:
        """A read-only view of the column in each block."""
        return [block.to_numpy(column) for block in self._blocks_of(column) if len(block)]

    def to_numpy(
        self,
        column: str | Sequence[str] | None = None,
        copy: bool | None = None,
        *,
        dtype: Any = None,
        order: str = "C",
        shared: bool = False,
    ) -> npt.NDArray[Any]:
        """One column as an array, or a list of columns, by default all, as a matrix.

        Args:
            copy: False refuses to copy. Only a column of a single block, or a shared array, needs none.
            dtype: By default the columns' common type, which is a float if any value is missing.
            order: "C" for row after row, or "F" for column after column.
            shared: Gives a read-only view of one file in the cache, which every process that asks maps.
        """
        chosen = self if column is None else self._narrowed(listed(column))
        if isinstance(column, str) and not shared:
            array = self._column(column, copy)
            if copy is False and dtype is not None and array.dtype != dtype:
                raise CopyNeededError("Another dtype is a copy. Leave out copy=False, or add shared=True.")
            if array.ndim == 1 or order == "C":
                return array if dtype is None else _converted(chosen, array, dtype)
        if not isinstance(column, str | None) and len({name.upper() for name in column}) != max(
            len(column), 1
        ):
            raise ParameterError("Name one or more columns, each once.")
        if shared:
            array = matrices.shared(self.session._core, chosen.params, dtype, order)
            if isinstance(column, str):
                array = array.reshape(len(array), *matrices.shape_of(chosen._no_rows().schema[0].type))
            return array.copy() if copy else array
        if copy is False:
            raise CopyNeededError("A matrix is a copy. Leave out copy=False, or add shared=True.")
        return matrices.private(chosen.to_arrow(), dtype, order)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return self.to_numpy(copy=copy, dtype=dtype)

    def iter_batches(
        self,
        /,
        size: int,
        columns: str | Sequence[str] | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        dtype: Any = None,
    ) -> Iterator[npt.NDArray[Any]]:
        """Matrices of `size` rows, from one version, in bounded memory. They are floats unless `dtype` says.

        `shuffle` first makes a shuffled copy in the cache, which goes with the iterator.
        """
        import pyarrow as pa

        if size < 1:
            raise ParameterError(f"`size` is a number of rows, 1 or more, not {size}.")
        chosen = self if columns is None else self._narrowed(listed(columns))
        chosen = chosen._result("table.shuffle", seed=seed) if shuffle else chosen
        reader = pa.RecordBatchReader.from_stream(chosen)
        return (
            matrices.private(rows, dtype, "C", nullable=True) for rows in matrices.in_batches(reader, size)
        )

    def _column(self, column: str, copy: bool | None) -> npt.NDArray[Any]:
        if copy is False and (self._sort_by or "orderby" in self.params):
            raise CopyNeededError("Sorted rows are a copy. Leave out copy=False, or sort_values().")
        blocks = self._blocks_of(column)
        if len(blocks) == 1:
            return blocks[0].to_numpy(column, copy)
        if copy is False:
            cause = f"{self.name} has {len(blocks)} blocks, so one array would be a copy."
            raise CopyNeededError(f"{cause} Use to_numpy_chunks, or leave out copy=False.")
        return views.joined(blocks, column)

    def _blocks_of(self, column: str) -> list[Block]:
        narrowed = self if "vars" in self.params else self._narrowed([column])
        return [Block(rows) for rows in self.session._core.blocks(narrowed.params, True)]


def _converted(column: Handle, array: npt.NDArray[Any], dtype: Any) -> npt.NDArray[Any]:
    """By a matrix's rules, so that no missing value becomes a number."""
    return (
        array
        if array.dtype == dtype
        else matrices.private(column.to_arrow(), dtype, "C").reshape(array.shape)
    )
