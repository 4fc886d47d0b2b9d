"""Which of a table's rows and columns are meant, in what order and groups."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from .. import _core, views
from ..errors import ParameterError, UnknownColumnError
from . import expression
from .arrays import Arrays
from .expression import Assignment, Kind, Node, call, number, operate
from .handle import listed, name_of

if TYPE_CHECKING:
    import pandas as pd


class Selection(Arrays):
    """The part of `CASTable` that columns and statistics are built on. It knows columns only by name."""

    def query(self, expr: str, inplace: bool = False) -> Self:
        """The rows that also meet a WHERE expression, which may have `==` and `!=` too."""
        return self._given(self._filtered(expression.code(expr)), inplace)

    def _given(self, changed: Self, inplace: bool) -> Self:
        """With `inplace`, this handle becomes the changed one."""
        if inplace:
            self._become(changed)
        return self if inplace else changed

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

    def _restaged(self, columns: Mapping[str, str]) -> Self:
        """A handle that has these columns under new names. What this one does becomes a step before it."""
        if "wheretable" in self.params:
            raise ParameterError("Rename or replace columns before giving the table a whereTable.")
        passed, keys = dict(columns), {}
        for param in ("groupby", "orderby", "sortby"):
            keys[param] = [
                _named(key, _carried(passed, name_of(key))) for key in listed(self.params.get(param))
            ]
        own = {name.upper(): new for name, new in columns.items()}
        specs = {own.get(name_of(spec).upper()): spec for spec in listed(self.params.get("vars"))}
        is_plain = len(passed) == len(columns) and all(isinstance(spec, str) for spec in specs.values())
        moved = ("where", "computedvars", "computedvarsprogram")
        step = {key: self.params[key] for key in moved if key in self.params} | {"columns": passed}
        table = self.with_params(
            steps=[*self.params.get("steps", ()), step],
            vars=None if is_plain else [_named(specs.get(name, name), name) for name in columns.values()],
            onlyvars=None if is_plain else True,
            **dict.fromkeys(moved) | {param: named or None for param, named in keys.items()},
        )
        table._assigned, table._program = {}, ()
        return table

    def _with_columns(self, columns: Mapping[str, tuple[Node, Kind]]) -> Self:
        """Adds or replaces columns. All the trees read this handle's."""
        table = self.copy()
        replaced: dict[str, str] = {}
        whole = self.with_params(vars=None, onlyvars=None).columns
        # Only what `eval` wrote names an assigned column, which must then keep its meaning.
        code = " ".join(str(made[-2]) for made in (*self._assigned.values(), *columns.values()))
        taken = {
            name.upper(): name for name in whole if name not in self._assigned or _core.mentions(code, name)
        }
        for name, (tree, kind) in columns.items():
            name = next((known for known in table._assigned if known.upper() == name.upper()), name)
            if name in table._assigned and table._depends_on(name):
                raise ParameterError(f"The rows are chosen, sorted or grouped by '{name}'. Use a new name.")
            if name.upper() in taken:
                stored, name = (
                    taken[name.upper()],
                    f"_new{len(replaced)}_{len(self.params.get('steps', ()))}_",
                )
                replaced[stored] = name
            table = table._with_computed(name, tree, kind)
        shown = table._schema().names  # A mistake fails here, rather than at some later use.
        if not replaced:
            return table
        places = {replaced.get(name, name): name for name in shown if name not in replaced.values()}
        return table._restaged(places | {new: old for old, new in replaced.items()})

    def _spelled(self, names: Iterable[Any], columns: Iterable[str] = ()) -> list[str]:
        """As the table spells them. A caller that has its `columns` saves an action."""
        known = {name.upper(): name for name in columns or self.columns}
        for name in (names := list(names)):
            if not isinstance(name, str) or name.upper() not in known:
                hint = suggestion(str(name), known.values())
                raise UnknownColumnError(f"The column '{name}' does not exist in {self.name}.{hint}")
        return [known[name.upper()] for name in names]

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
        rows = (repr(self.params.get(key)) for key in ("snapshot", "version", "wheretable", "steps"))
        return self.session, self.name.upper(), (self.caslib or "").upper(), *rows

    def _can_compute(self, source: Selection) -> bool:
        """Whether `source`'s columns are of the same table, with at least this handle's rows."""
        return (
            self._identity() == source._identity()
            and _core.narrows(self._where(), source._where())
            and _core.has_statements(self._own_program(), source._own_program())
        )

    def _has_kept(self, source: Selection, tree: Node) -> bool:
        """Whether it comes of `source`, by steps that left the tree's columns alone."""
        earlier, own = source.params.get("steps", []), self.params.get("steps", [])
        if len(own) <= len(earlier) or own[: len(earlier)] != earlier:
            return False
        later, code = own[len(earlier) :], str(tree)
        before = self.with_params(
            steps=earlier or None, where=later[0].get("where"), computedvarsprogram=None
        )
        read = [name for name in source.with_params(vars=None).columns if _core.mentions(code, name)]
        return before._can_compute(source) and all(
            step["columns"].get(name) == name for step in later for name in read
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


def suggestion(name: str, known: Iterable[str]) -> str:
    spellings = {spelling.upper(): spelling for spelling in known}
    nearest = difflib.get_close_matches(name.upper(), spellings, 1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def _named(spec: Any, name: str) -> Any:
    return (
        {key: value for key, value in spec.items() if key.lower() != "name"} | {"name": name}
        if isinstance(spec, Mapping)
        else name
    )


def _carried(passed: dict[str, str], key: str) -> str:
    """A key's new name. One that would be lost is passed on unseen."""
    source = next((name for name in passed if name.upper() == key.upper()), key)
    is_taken = key.upper() in map(str.upper, passed.values())
    return passed.setdefault(source, f"_key{len(passed)}_" if is_taken else key)
