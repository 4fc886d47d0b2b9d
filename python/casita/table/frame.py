"""`CASTable`: a handle, with the methods that users of pandas and swat reach for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Self, overload

from .. import dispatch
from ..dispatch import UnknownActionError
from ..errors import CASError, ParameterError
from . import charts, combining, descriptions, expression, reshaping, statistics
from .aggregates import Aggregates
from .column import CASColumn
from .files import Files
from .handle import Handle, listed, name_of
from .indexers import Indexer
from .later import Method, Property, has_column
from .selection import Selection, suggestion

if TYPE_CHECKING:
    import pandas as pd


_LATER_ACTIONS = ("upsert", "restore")
"""A column of such a name comes first, as it does for a `Method`."""


class CASTable(Selection, Aggregates, Files):
    """A table's name, and which of its rows and columns are meant.

    It takes the keys of an action's `table` and `casOut` parameters, and can stand for either. An action
    that is called on it takes it as its table: `t.summary()`. Choosing, sorting, grouping and computing
    give another handle, and change nothing that is stored.
    """

    session: Any  # The whole `CAS` to users, though this package needs only a `Caller`.
    # Python would otherwise iterate through `t[0]`, `t[1]`...
    __iter__ = None

    rename, drop, astype = Method(reshaping.rename), Method(reshaping.drop), Method(reshaping.astype)
    fillna, eval = Method(reshaping.fillna), Method(reshaping.evaluate)
    isna, isnull = Method(reshaping.isna), Method(reshaping.isna)
    notna, notnull = Method(reshaping.notna), Method(reshaping.notna)
    set_params, set_param = Method(reshaping.set_params), Method(reshaping.set_params)
    del_params, del_param = Method(reshaping.del_params), Method(reshaping.del_params)
    merge, sample = Method(combining.merge), Method(combining.sample)
    drop_duplicates, pivot_table = Method(combining.drop_duplicates), Method(descriptions.pivot_table)
    loc = Property(lambda table: Indexer(table, by_label=True))
    iloc = Property(lambda table: Indexer(table, by_label=False))
    plot, hist = Property(charts.Charts), Method(charts.hist)
    iter_batches = Method(Selection.iter_batches)
    versions, clone = Method(Handle.versions), Method(Handle.clone)

    @overload
    def __getitem__(self, key: str) -> CASColumn: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: CASColumn | Sequence[str]) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        """A column by name, a table of the listed columns, or a table of the rows that meet a condition."""
        if isinstance(key, CASColumn):
            return self._filtered(key._condition_on(self))
        names = listed(key)
        if not names or not all(isinstance(name, str) for name in names):
            raise ParameterError("A table takes a name, a list of names or a condition in brackets.")
        kinds = self._kinds(with_keys=True)
        spelled = self._spelled(names, kinds)
        if isinstance(key, str):
            return CASColumn(self.copy(), spelled[0], kinds[spelled[0]])
        return self._narrowed(names)

    def __setitem__(self, name: str, value: Any) -> None:
        """As `assign`, on this handle."""
        self._become(self.assign(**{name: value}))

    def __delitem__(self, name: str) -> None:
        """As `drop`, on this handle."""
        reshaping.drop(self, columns=name, inplace=True)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name.startswith("_") or name in ("session", "params") or self._is_parameter(name)
        if not is_own and has_column(self, name):
            self[name] = value
        else:
            super().__setattr__(name, value)

    def __contains__(self, name: object) -> bool:
        return str(name).upper() in map(str.upper, self.columns)

    def __getattr__(self, name: str) -> Any:
        if (name[:1].isupper() or name in _LATER_ACTIONS) and has_column(self, name):
            return self[name]
        try:
            return super().__getattr__(name)
        except UnknownActionError as no_action:
            try:
                columns = self.columns
            except ParameterError as earlier_mistake:
                raise UnknownActionError(str(earlier_mistake)) from None
            except CASError:
                raise no_action from None
        if name.upper() in map(str.upper, columns):
            return self[name]
        hint = suggestion(name, columns) or suggestion(name, [*dir(type(self)), *dispatch.names()])
        hint = hint or " to_pandas() has all of pandas's methods."
        raise UnknownActionError(f"{self.name} has no method, action or column '{name}'.{hint}")

    def _ipython_key_completions_(self) -> list[str]:
        return self.columns

    def _repr_html_(self) -> str:
        from .. import notebook

        whole = self.with_params(groupby=None)
        parts = notebook.table(
            whole._query, self.params, lambda names, n: whole._narrowed(names)._fetch(0, n)
        )
        return notebook.view(repr(self), parts)

    def assign(self, /, **columns: Any) -> Self:
        """With new or replaced columns: each an expression, a constant, or a function of the table."""
        table = self
        made: dict[str, tuple[expression.Node, expression.Kind]] = {}
        for name, value in columns.items():
            if callable(value):
                table, made = table._with_columns(made), {}
                value = value(table)
            is_column = isinstance(value, CASColumn)
            made[name] = (
                (value._tree_on(table), value._kind) if is_column else expression.constant_column(value)
            )
        return table._with_columns(made)

    def sort_values(
        self, by: str | Sequence[str], ascending: bool | Sequence[bool] = True, inplace: bool = False
    ) -> Self:
        """A handle whose rows are read in this order. As in SAS, missing values are the lowest."""
        return self._given(self._sorted(self._names(listed(by)), ascending), inplace)

    def groupby(self, by: str | Sequence[str], dropna: bool = False) -> Self:
        """A handle on which statistics and actions answer for each group. Missing keys form a group too."""
        if not listed(by):
            raise ParameterError("Give one or more columns to group by.")
        keys = [key if isinstance(key, Mapping) else self._names([key])[0] for key in listed(by)]
        table = self.with_params(groupby=keys)
        return table._without_missing(map(name_of, table._groups())) if dropna else table

    def dropna(self, subset: str | Sequence[str] | None = None, inplace: bool = False) -> Self:
        """The rows that have no missing value in these columns, by default all."""
        return self._given(self._without_missing(self._names(listed(subset)) or self.columns), inplace)

    def _names(self, columns: Iterable[Any]) -> list[str]:
        """The names of columns that are given by name or as `t["x"]`."""
        names = [
            item.name if isinstance(item, CASColumn) and not item._is_computed else item for item in columns
        ]
        if not all(isinstance(name, str) for name in names):
            raise ParameterError("Give columns by name. Name an expression first, with assign().")
        return names

    def _measured(self) -> Selection:
        return self

    @Method
    def to_dataset(self, /) -> Any:
        """A `pyarrow.dataset.Dataset`. Its scans read only the columns and blocks that they need."""
        from .dataset import Dataset

        return Dataset(self.copy())

    @Method
    def to_polars(self, /, lazy: bool = False) -> Any:
        """A DataFrame, or a LazyFrame whose columns and filters are pushed down to casita."""
        import polars as pl

        from .dataset import Dataset

        if not lazy:
            return pl.DataFrame(self)
        dataset = Dataset(self.copy())
        # Polars writes a zoned time into pyarrow's filter as if it were UTC.
        is_zoned = any(getattr(own, "tz", None) not in (None, "UTC") for own in dataset.schema.types)
        return pl.scan_pyarrow_dataset(dataset, allow_pyarrow_filter=not is_zoned)

    def nlargest(self, n: int, columns: str | Sequence[str]) -> pd.DataFrame:
        return self.dropna(listed(columns)[:1]).sort_values(columns, ascending=False).head(n)

    def nsmallest(self, n: int, columns: str | Sequence[str]) -> pd.DataFrame:
        return self.dropna(listed(columns)[:1]).sort_values(columns).head(n)

    def info(self, buf: IO[str] | None = None) -> None:
        """Prints the columns, with their types and counts, and the table's size."""
        import pandas as pd

        table = self.with_params(groupby=None)
        rows, types = len(table), table.dtypes
        present = table.count() if rows else 0 * types.map(len)
        columns = pd.DataFrame({"Type": types, "N": present, "NMiss": rows - present})
        (details,) = table._query("table.tableDetails").records("TableDetails")
        sizes = f"{details['DataSize']:,} in CAS's layout, {details['CacheBytes']:,} bytes in the cache"
        print(f"{table!r}\n{rows:,} rows, {len(types):,} columns\n{columns.to_string()}", file=buf)
        print(f"The stored table: DataSize {sizes}.", file=buf)

    def describe(
        self, percentiles: Iterable[float] | None = None, include: str | None = None
    ) -> pd.DataFrame:
        """Counts, moments and quartiles of the numeric columns. `include="all"` adds the other columns."""
        return descriptions.describe(self, percentiles, include)

    def agg(
        self,
        func: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
        **named: tuple[str, str],
    ) -> Any:
        """A statistic by name, a list of them, a dict of each column's own, or `name=(column, statistic)`."""
        import pandas as pd

        if func is None or named:
            return descriptions.named(self, func, named)

        if isinstance(func, str):
            return self._aggregate(func)
        if not func or not isinstance(func, Mapping):
            return descriptions.aggregate(self, func)
        cells: descriptions.Cells = {}
        for name, names in func.items():
            column = self[name]
            cells |= descriptions.cells_of(self, {column.name: column._kind}, listed(names))
        if all(isinstance(names, str) for names in func.values()):
            return self._shaped(pd.DataFrame({name: values for (name, _), values in cells.items()}))
        return descriptions.laid_out(self, cells)

    def value_counts(
        self,
        subset: str | Sequence[str] | None = None,
        normalize: bool = False,
        ascending: bool = False,
        dropna: bool = True,
    ) -> pd.Series:
        """The number of rows of each combination of values, the commonest first, within any groups."""
        return descriptions.ranked(self, self._names(listed(subset)), normalize, ascending, dropna)

    def corr(self) -> pd.DataFrame:
        """Pearson's correlation of each pair of numeric columns."""
        import pandas as pd

        if self._groups():
            raise ParameterError("corr does not go by group. Use simple.correlation for that.")
        columns = list(statistics.suited(self._kinds(), ["std"]))
        matrix = self._query("simple.correlation", inputs=columns, simple=False)["Correlation"]
        return pd.DataFrame(matrix.iloc[:, 1 : len(columns) + 1].to_numpy(), columns, columns)
