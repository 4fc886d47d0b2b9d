"""`CASTable`: a handle, with the methods that users of pandas and swat reach for."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Self, overload

from .. import dispatch
from ..dispatch import UnknownActionError
from ..errors import CASError, ParameterError, UnknownColumnError
from . import descriptions, expression, statistics
from .aggregates import Aggregates
from .column import CASColumn
from .files import Files
from .handle import listed, name_of
from .selection import Selection

if TYPE_CHECKING:
    import pandas as pd


class CASTable(Selection, Aggregates, Files):
    """A table's name, and which of its rows and columns are meant.

    It takes the keys of an action's `table` and `casOut` parameters, and can stand for either. An action
    that is called on it takes it as its table: `t.summary()`. Choosing, sorting, grouping and computing
    give another handle, and change nothing that is stored.
    """

    session: Any  # The whole `CAS` to users, though this package needs only a `Caller`.
    # Python would otherwise iterate through `t[0]`, `t[1]`...
    __iter__ = None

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
        known = {name.upper(): (name, kind) for name, kind in self._kinds(with_keys=True).items()}
        for name in names:
            if name.upper() not in known:
                hint = _suggestion(name, (spelling for spelling, _ in known.values()))
                raise UnknownColumnError(f"The column '{name}' does not exist in {self.name}.{hint}")
        return CASColumn(self.copy(), *known[key.upper()]) if isinstance(key, str) else self._narrowed(names)

    def __setitem__(self, name: str, value: Any) -> None:
        """As `assign`, on this handle."""
        vars(self).update(vars(self.assign(**{name: value})))

    def __contains__(self, name: object) -> bool:
        return str(name).upper() in map(str.upper, self.columns)

    def __getattr__(self, name: str) -> Any:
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
        hint = _suggestion(name, columns) or _suggestion(name, dispatch.names())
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
        """With computed columns: each an expression of columns, a constant, or a function of the table."""
        table = self.copy()
        for name, value in columns.items():
            value = value(table) if callable(value) else value
            if isinstance(value, CASColumn):
                tree, kind = value._tree_on(table), value._kind
            else:
                tree, kind = expression.constant_column(value)
            name = next((known for known in table._assigned if known.upper() == name.upper()), name)
            if name in table._assigned and table._depends_on(name):
                raise ParameterError(f"The rows are chosen, sorted or grouped by '{name}'. Use a new name.")
            table = table._with_computed(name, tree, kind)
            table._schema()  # A name that is taken fails here, rather than at some later use.
        return table

    def sort_values(self, by: str | Sequence[str], ascending: bool | Sequence[bool] = True) -> Self:
        """A handle whose rows are read in this order. As in SAS, missing values are the lowest."""
        return self._sorted(self._names(listed(by)), ascending)

    def groupby(self, by: str | Sequence[str], dropna: bool = False) -> Self:
        """A handle on which statistics and actions answer for each group. Missing keys form a group too."""
        if not listed(by):
            raise ParameterError("Give one or more columns to group by.")
        keys = [key if isinstance(key, Mapping) else self._names([key])[0] for key in listed(by)]
        table = self.with_params(groupby=keys)
        return table._without_missing(map(name_of, table._groups())) if dropna else table

    def dropna(self, subset: str | Sequence[str] | None = None) -> Self:
        """The rows that have no missing value in these columns, by default all."""
        return self._without_missing(self._names(listed(subset)) or self.columns)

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

    def agg(self, func: str | Sequence[str] | Mapping[str, str | Sequence[str]]) -> Any:
        """A statistic by name, a list of them, or a dict that gives each column its own."""
        import pandas as pd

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


def _suggestion(name: str, known: Iterable[str]) -> str:
    spellings = {spelling.upper(): spelling for spelling in known}
    nearest = difflib.get_close_matches(name.upper(), spellings, 1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
