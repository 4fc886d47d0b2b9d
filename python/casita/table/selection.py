"""Which of a table's rows and columns are meant, in what order and groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from .. import _core, views
from ..errors import ParameterError
from . import expression
from .expression import Assignment, Kind, Node, call, number, operate
from .handle import Handle, listed, name_of

if TYPE_CHECKING:
    import pandas as pd


class Selection(Handle):
    """The part of `CASTable` that columns and statistics are built on. It knows columns only by name."""

    def query(self, expr: str) -> Self:
        """The rows that also meet a WHERE expression."""
        return self._filtered(Node("code", expr))

    def _filtered(self, condition: Node) -> Self:
        earlier = Node("code", self._where())
        return self.with_params(
            where=str(Node("all", "", (earlier, condition)) if earlier.text else condition)
        )

    def _where(self) -> str:
        return str(self.params.get("where", "")).strip()

    def _without_missing(self, names: Iterable[str]) -> Self:
        return self._filtered(operate("=", call("cmiss", *map(self._column_tree, names)), number(0)))

    def _depends_on(self, name: str) -> bool:
        keys = [name_of(key).upper() for key in (*self._sort_by, *self._groups())]
        return name.upper() in keys or _core.mentions(self._where(), name)

    def _with_computed(self, name: str, tree: Node, kind: Kind) -> Self:
        parts, made, earlier = self._program_parts(), Assignment(name, tree, kind), self._assigned.get(name)
        table = self.copy()
        table._assigned = self._assigned | {name: made}
        if earlier in parts:
            table._program = tuple(made if part == earlier else part for part in parts)
        else:
            table._program = (*parts, made)
        table.params["computedvarsprogram"] = expression.program(table._program)
        if earlier and ("vars" not in self.params or name in self.params["vars"]):
            return table
        for key in ("vars", "computedvars"):
            if key in self.params:
                table.params[key] = [*listed(self.params[key]), name]
        return table

    def _column_tree(self, name: str) -> Node:
        """An assigned column is written out, so that it keeps its meaning if its name is given another."""
        return self._assigned[name].tree if name in self._assigned else expression.name(name)

    def _program_parts(self) -> tuple[str | Assignment, ...]:
        """What `computedVarsProgram` was written from, unless the user has set it since."""
        given = self.params.get("computedvarsprogram", "")
        if expression.program(self._program) == given:
            return self._program
        return (given,) if given else ()

    def _own_program(self) -> str:
        """`computedVarsProgram`, without what `assign` added."""
        return expression.program(part for part in self._program_parts() if isinstance(part, str))

    def _identity(self) -> tuple[Any, ...]:
        rows = (repr(self.params.get(key)) for key in ("snapshot", "version", "wheretable"))
        return self.session, self.name.upper(), (self.caslib or "").upper(), *rows

    def _can_compute(self, source: Selection) -> bool:
        """Whether `source`'s columns are of the same table, with at least this handle's rows."""
        return (
            self._identity() == source._identity()
            and _core.narrows(self._where(), source._where())
            and _core.has_statements(self._own_program(), source._own_program())
        )

    def _sorted(self, names: Sequence[str], ascending: bool | Sequence[bool]) -> Self:
        directions = listed(ascending)
        if not names or len(directions) not in (1, len(names)):
            raise ParameterError("Give one or more columns, and one `ascending` for all or for each.")
        keys = [
            {"name": name, "order": "ascending" if directions[at % len(directions)] else "descending"}
            for at, name in enumerate(names)
        ]
        return self.with_params(sortby=keys)

    def _groups(self) -> list[Any]:
        return list({name_of(key).upper(): key for key in listed(self.params.get("groupby"))}.values())

    def _kinds(self, with_keys: bool = False) -> dict[str, Kind]:
        kinds = {field.name: expression.kind_of(field.type) for field in self._schema()}
        kinds |= {name: made.kind for name, made in self._assigned.items() if name in kinds}
        keys = set() if with_keys or len(kinds) == 1 else {name_of(key).upper() for key in self._groups()}
        return {name: kind for name, kind in kinds.items() if name.upper() not in keys}

    @property
    def dtypes(self) -> pd.Series:
        """Each column's CAS type, such as `double` or `varchar`."""
        import pandas as pd

        columns = self._query("table.columnInfo").records("ColumnInfo")
        return pd.Series({column["Column"]: column["Type"] for column in columns})

    def head(self, n: int = 5) -> pd.DataFrame:
        """The first `n` rows."""
        return self._rows(0, n if n >= 0 else max(len(self) + n, 0))

    def tail(self, n: int = 5) -> pd.DataFrame:
        """The last `n` rows."""
        rows = len(self)
        return self._rows(max(rows - n, 0) if n >= 0 else -n, rows)

    def _rows(self, start: int, stop: int) -> pd.DataFrame:
        import pyarrow as pa

        if self._groups():
            raise ParameterError("head and tail do not go by group. Use simple.groupByInfo for that.")
        frame = views.to_pandas(pa.table(self._fetch(start, stop)))
        frame.index += start
        return frame
