"""A table as a `pyarrow.dataset.Dataset`, to which DuckDB and Polars hand their columns and filters."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from .. import _core
from ..errors import ParameterError
from . import expression
from .expression import Node, call, operate
from .selection import Selection

_COMPARISONS = {"equal": "=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_KNOWN_PARTS = {"call", "end", "field_ref", "nested_field_ref", "literal", "options"}
_EVERY_ROW = Node("number", "1")
# What reaches past the methods below finds this path, and so fails with it as its message.
_NO_FILE = "/this needs a table: call to_table() on casita's dataset first"


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """casita narrows each scan's rows, and pyarrow then applies the filter exactly."""

    def __init__(self, table: Selection, filter: Any = None) -> None:
        ipc, files = ds.IpcFileFormat(), pyarrow.fs.LocalFileSystem()
        super().__init__([ipc.make_fragment(_NO_FILE, files)], table._no_rows().schema, ipc, files)
        self._table, self._filter = table, filter

    def filter(self, expression: ds.Expression) -> Dataset:
        return Dataset(self._table, self._and(expression))

    def _and(self, filter: Any) -> Any:
        return filter if self._filter is None else self._filter if filter is None else self._filter & filter

    def scanner(self, columns: Any = None, filter: Any = None, **options: Any) -> ds.Scanner:
        filter = self._and(filter)
        read = (
            [*columns.values()] if isinstance(columns, dict) else [ds.field(name) for name in columns or ()]
        )
        parts = [_parts(own) for own in read + ([] if filter is None else [filter])]
        named = {value for own in parts for key, value in own or () if key == "field_ref"}
        wants_all = columns is None or None in parts
        fields = [field for field in self.schema if wants_all or field.name in named] or [self.schema[0]]
        table = self._table._narrowed([field.name for field in fields])
        if filter is not None and parts[-1] is not None:
            condition = self._condition(_tree(iter(parts[-1])))
            table = table if condition is _EVERY_ROW else table._filtered(condition)
        rows = pa.RecordBatchReader.from_stream(table, pa.schema(fields))
        options = {key: value for key, value in options.items() if value is not None}
        return ds.Scanner.from_batches(rows, columns=columns, filter=filter, **options)

    def to_batches(self, columns: Any = None, filter: Any = None, **options: Any) -> Any:
        return self.scanner(columns, filter, **options).to_batches()

    def to_table(self, columns: Any = None, filter: Any = None, **options: Any) -> pa.Table:
        return self.scanner(columns, filter, **options).to_table()

    def head(self, num_rows: int, columns: Any = None, filter: Any = None, **options: Any) -> pa.Table:
        return self.scanner(columns, filter, **options).head(num_rows)

    def take(self, indices: Any, columns: Any = None, filter: Any = None, **options: Any) -> pa.Table:
        return self.scanner(columns, filter, **options).take(indices)

    def count_rows(self, filter: Any = None, **options: Any) -> int:
        return (
            len(self._table)
            if self._and(filter) is None
            else int(self.scanner([], filter, **options).count_rows())
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._table, self._filter)

    def _condition(self, tree: Any) -> Node:
        """A WHERE that keeps at least the rows that the filter does."""
        function, operands = tree if isinstance(tree, tuple) else ("", [])
        if function in ("and", "and_kleene", "or", "or_kleene"):
            sides = [side for side in map(self._condition, operands) if side is not _EVERY_ROW]
            if len(sides) == len(operands):
                return operate(function.partition("_")[0], *sides)
            return sides[0] if sides and function.startswith("and") else _EVERY_ROW
        if function in _COMPARISONS:
            (column, value), symbol = operands, _COMPARISONS[function]
            return (
                self._test(value, _MIRRORED[symbol], [column])
                if isinstance(value, str)
                else self._test(column, symbol, [value])
            )
        if function == "is_in" and len(operands) == 2:
            return self._test(operands[0], "=", list(operands[1]["value_set"].values))
        return (
            call("missing", expression.name(operands[0]))
            if function == "is_null" and isinstance(operands[0], str)
            else _EVERY_ROW
        )

    def _test(self, column: Any, symbol: str, values: list[Any]) -> Node:
        if not isinstance(column, str) or not all(isinstance(value, pa.Scalar) for value in values):
            return _EVERY_ROW
        own = self.schema.field(column).type
        kind = expression.kind_of(own)
        # SAS orders text as if it were padded, and has no dates as early as Arrow's.
        if kind not in ("number", "date", "datetime") and (kind, symbol) != ("text", "="):
            return _EVERY_ROW
        try:
            exact = [value.cast(own).as_py() for value in values if value.cast(own).cast(value.type) == value]
            if len(exact) < len(values) or any(_is_awkward(value) for value in exact):
                return _EVERY_ROW
            trees = [expression.literal(value, kind)[0] for value in exact]
        except (pa.ArrowException, ParameterError, OverflowError, ValueError):
            return _EVERY_ROW
        name = expression.name(column)
        return operate(symbol, name, trees[0]) if len(trees) == 1 else Node("in", "", (name, *trees))


def _is_awkward(value: Any) -> bool:
    return (isinstance(value, float) and not math.isfinite(value)) or not 1600 < getattr(
        value, "year", 2000
    ) < 4000


def _parts(own: ds.Expression) -> list[tuple[str, Any]] | None:
    """An expression's calls, names and literals, in prefix order, from the Arrow file of its pickle."""
    try:
        rows = pa.ipc.open_file(own.__reduce__()[1][0]).read_all()
    except pa.ArrowException:
        return None
    pairs = _core.schema_entries(pa.ipc.read_message(rows.schema.serialize()).metadata.to_pybytes())
    if pairs is None or not {key for key, _ in pairs} <= _KNOWN_PARTS:
        return None
    return [
        (key, rows.column(int(value))[0] if key in ("literal", "options") else value) for key, value in pairs
    ]


def _tree(parts: Iterator[tuple[str, Any]]) -> Any:
    """A name, a scalar, or a function with its operands and then any options. None at a call's end."""
    key, value = next(parts)
    if key == "nested_field_ref":
        return "", [next(parts) for _ in range(int(value))]
    if key == "call":
        operands = []
        while (operand := _tree(parts)) is not None:
            operands.append(operand)
        return value, operands
    return None if key == "end" else value
