"""pandas's and swat's methods that give a handle other columns. None reads a row."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ..errors import ParameterError
from . import expression
from .column import CASColumn
from .handle import listed
from .selection import Selection

Table = TypeVar("Table", bound=Selection)


def rename(
    table: Table,
    mapper: Mapping[str, str] | Callable[[str], str] | None = None,
    *,
    columns: Mapping[str, str] | Callable[[str], str] | None = None,
    axis: int | str | None = None,
    inplace: bool = False,
    errors: str = "ignore",
) -> Table:
    """Gives columns new names, by a dict or a function, on this handle only."""
    names = _of_columns("rename", mapper, columns, axis)
    if isinstance(names, Mapping):
        if errors == "raise":
            table._spelled(names)
        given = {str(old).upper(): new for old, new in names.items()}
        renamed = {name: str(given.get(name.upper(), name)) for name in table.columns}
    else:
        renamed = {name: str(names(name)) for name in table.columns}
    changed = table._restaged(renamed)
    changed._schema()
    return table._given(changed, inplace)


def drop(
    table: Table,
    labels: str | Sequence[str] | None = None,
    *,
    axis: int | str | None = None,
    columns: str | Sequence[str] | None = None,
    inplace: bool = False,
    errors: str = "raise",
) -> Table:
    """Leaves columns out, on this handle only."""
    names = listed(_of_columns("drop", labels, columns, axis))
    gone = {str(name).upper() for name in (table._spelled(names) if errors == "raise" else names)}
    kept = [name for name in table.columns if name.upper() not in gone]
    if not kept:
        raise ParameterError("That would leave no columns.")
    return table._given(table._narrowed(kept), inplace)


def _of_columns(method: str, first: Any, columns: Any, axis: int | str | None) -> Any:
    if (first is None) == (columns is None) or (columns is None and axis not in (1, "columns")):
        raise ParameterError(f"A table has no row labels. Write {method}(columns=...).")
    return first if columns is None else columns


def astype(table: Table, dtype: Any) -> Table:
    """Converts every column, or those of a dict, as a column's `astype` does."""
    # A row that the filter leaves out must not fail the conversion.
    return _each(_as_stored(table) if table._where() else table, dtype, CASColumn.astype)


def fillna(table: Table, value: Any, *, inplace: bool = False) -> Table:
    """Fills the columns of a dict, or else every column that can hold the value."""
    value = dict(value.items()) if hasattr(value, "items") else value
    if not isinstance(value, Mapping):
        kind = expression.literal(value)[1]
        suited = {"number": ("number", *expression.SPANS), "date": ("date", "datetime")}.get(kind, (kind,))
        suited = ("condition",) if isinstance(value, bool) else suited
        value = {name: value for name, own in table._kinds(with_keys=True).items() if own in suited}
    return table._given(_each(table, value, CASColumn.fillna), inplace)


def isna(table: Table) -> Table:
    """Whether each value is missing."""
    return _each(table, None, lambda column, _: column.isna())


def notna(table: Table) -> Table:
    """Whether each value is there."""
    return _each(table, None, lambda column, _: column.notna())


def _as_stored(table: Table) -> Table:
    """A handle that has this one's rows and columns as if they were a table's own."""
    return table._restaged({name: name for name in table.columns})


def _each(table: Table, given: Any, change: Callable[[CASColumn, Any], CASColumn]) -> Table:
    plain = _as_stored(table) if table._assigned else table
    kinds = plain._kinds(with_keys=True)
    values = (
        dict(zip(plain._spelled(given, kinds), given.values(), strict=True))
        if isinstance(given, Mapping)
        else dict.fromkeys(kinds, given)
    )
    made = {name: change(CASColumn(plain, name, kinds[name]), value) for name, value in values.items()}
    return plain._with_columns(
        {name: (column._tree_on(plain), column._kind) for name, column in made.items()}
    )


def evaluate(table: Selection, expr: str, inplace: bool = True) -> Any:
    """A SAS expression as a column. `name = expression` assigns it, by default to this handle, as in swat."""
    assignment = re.fullmatch(r"(?s)\s*(\w+)\s*=(?!=)(.*)", expr)
    tree = expression.operate(
        "", expression.code((assignment[2] if assignment else expr).strip().rstrip(";"))
    )
    kind = table._with_computed("_value_", expression.typed(tree), "number")._schema().field("_value_").type
    if assignment is None:
        return CASColumn(table.copy(), "", expression.kind_of(kind), tree)
    return table._given(table._with_columns({assignment[1]: (tree, expression.kind_of(kind))}), inplace)


def set_params(table: Selection, *pairs: Any, **params: Any) -> None:
    """Changes this handle's parameters. It takes keywords, a dict, or names and values in turn."""
    given = dict(pairs[0]) if len(pairs) == 1 else dict(zip(pairs[::2], pairs[1::2], strict=True))
    table._become(table.with_params(**given | params))


def del_params(table: Selection, *names: str) -> None:
    """Removes some of this handle's parameters."""
    table._become(table.with_params(**dict.fromkeys(names)))
