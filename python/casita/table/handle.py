"""What names a table, calls actions on it and hands out its rows."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from .. import _core, dispatch, functions, views
from ..errors import ParameterError
from ..results import CASResults
from ..views import Block
from .expression import Assignment

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from .._actions import ActionSets
else:
    ActionSets = object

_ALIASES = {"var": "vars", "lib": "caslib", "compvars": "computedvars", "comppgm": "computedvarsprogram"}
# swat's users set these as attributes.
_SETTABLE = {"name", "caslib", "where", "vars", "groupby", "orderby", "computedvars", "computedvarsprogram"}
_ALL_ROWS = 2**62

Address = tuple[Path, str | None, bool]
"""A root, its Dask scheduler, and whether it is opened read-only."""


class Caller(Protocol):
    """What a handle needs of its session."""

    _core: _core.Session
    _scheduler: str | None
    _original: Path | None

    @property
    def _address(self) -> Address: ...
    def _own(self, table: Any) -> Any: ...
    def sql(self, query: str, params: Sequence[Any] | None = None, **options: Any) -> Any: ...
    def retrieve(self, action: str, /, **params: Any) -> CASResults: ...
    def _call(self, action: str, params: dict[str, Any], raise_errors: bool) -> CASResults: ...
    def CASTable(self, name: str, caslib: str | None = None) -> Any: ...


class Handle(ActionSets):
    """The part of `CASTable` that owes nothing to pandas's methods."""

    session: Caller  # type: ignore[assignment]  # It hides the action set of that name.
    _open_session: ClassVar[Callable[..., Caller]]
    """Gives an unpickled handle a session, by root and scheduler. The session's module supplies it."""

    def __init__(self, session: Caller, name: str, caslib: str | None = None, **params: Any) -> None:
        self.session = session
        self.params = _canonical({"name": name, "caslib": caslib, **params})
        """Its parameters, with lower-case keys."""
        self._snapshot: _core.Snapshot | None = None
        self._assigned: dict[str, Assignment] = {}
        self._program: tuple[str | Assignment, ...] = ()

    @property
    def name(self) -> str:
        return str(self.params["name"])

    @property
    def caslib(self) -> str | None:
        return self.params.get("caslib")

    @property
    def _sort_by(self) -> list[Any]:
        return listed(self.params.get("sortby"))

    def with_params(self, **params: Any) -> Self:
        """A handle on the same table, with these parameters changed. None removes one."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), session=self.session, params=_canonical(self.params | params))
        return changed

    __copy__ = copy = with_params

    def _become(self, other: Self) -> None:
        state = dict(vars(other))
        vars(self).clear()
        vars(self).update(state)

    def _result(self, action: str, /, **params: Any) -> Any:
        """Has an action make a table, which goes with its handles."""
        return self.session._own(self._query(action, casOut=result_name(), **params).casTable)

    def __deepcopy__(self, memo: object) -> Self:
        return self.with_params(**copy.deepcopy(self.params))

    @staticmethod
    def _is_parameter(name: str) -> bool:
        return _ALIASES.get(name.lower(), name.lower()) in _SETTABLE

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_parameter(name):
            name, value = "params", _canonical(self.params | {name: value})
        super().__setattr__(name, value)

    def snapshot(self) -> Self:
        """A handle that is fixed to the current version, whose files it keeps for as long as it lives."""
        snapshot = self.session._core.snapshot(self.params)
        fixed = self.with_params(snapshot=snapshot.id)
        fixed._snapshot = snapshot
        return fixed

    def versions(self) -> pd.DataFrame:
        """The table's versions, oldest first: `Version`, `Time`, `Action`, `Rows` and their own `Bytes`."""
        return self._current()._query("table.versions")["Versions"]  # type: ignore[no-any-return]

    def clone(self, /, name: str, **params: Any) -> Self:
        """A table that shares this one's blocks. It takes `promote`, `replace` and `keepVersions`."""
        table: Self = self._query("table.clone", target=name, **params).casTable
        return table

    def _current(self) -> Self:
        return self.with_params(version=None)

    def retrieve(self, action: str, /, **params: Any) -> CASResults:
        """Calls an action on this table."""
        return self.session.retrieve(action, _table=self, **params)

    def _query(self, action: str, /, **params: Any) -> CASResults:
        """As `retrieve`, but a failure always raises."""
        return self.session._call(action, {"_table": self, **params}, raise_errors=True)

    def _as_parameter(self) -> dict[str, Any]:
        self.session  # noqa: B018  # An unpickled snapshot gets its number as the session opens.
        return {"_handle": True, **self.params}

    def __getattr__(self, name: str) -> Any:
        if name == "session":
            session = Handle._open_session(*self._server)
            if described := vars(self).get("_described"):
                self._snapshot = session._core.adopt_snapshot(described)
                self.params = self.params | {"snapshot": self._snapshot.id}
            self.session = session
            return session
        if name == "groupBy":
            return _Keys(listed(self.params.get("groupby")), dispatch.resolve(self.retrieve, name))
        if (key := _ALIASES.get(name.lower(), name.lower())) in _SETTABLE - {"groupby"}:
            return self.params.get(key)
        return dispatch.resolve(self.retrieve, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *dispatch.names()]

    def __repr__(self) -> str:
        others = "".join(f", {key}={value!r}" for key, value in self.params.items() if key != "name")
        return f"CASTable({self.name!r}{others})"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {
            "_assigned": self._assigned,
            "_program": self._program,
            "_described": vars(self).get("_described"),
        }
        if "session" not in vars(self):
            return _reopen, (type(self), self._server, self.params), state
        if self._snapshot is None:
            if self._current()._query("table.tableExists")["exists"] == 1:
                raise ParameterError(
                    f"{self.name} is a session table, which no other process sees. Promote it."
                )
        elif self.session._original is not None:
            raise ParameterError(
                "A snapshot of another user's table cannot be pickled. Send the table's handle."
            )
        else:
            state["_described"] = self.session._core.describe_snapshot(self._snapshot.id)
        caslib = self.caslib or self.session._call("sessionProp.getSessOpt", {"name": "caslib"}, True).caslib
        return _reopen, (type(self), self.session._address, self.params | {"caslib": caslib}), state

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return int(self._query("table.recordCount").records("RecordCount")[0]["N"])

    @property
    def columns(self) -> list[str]:
        return [column["Column"] for column in self._query("table.columnInfo").records("ColumnInfo")]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def _fetch(self, start: int, stop: int) -> _core.Block:
        """A copy of some rows, counted from 0, in the order of any `sort_values`."""
        span = {"from": min(start, _ALL_ROWS) + 1, "to": min(stop, _ALL_ROWS)}
        rows: _core.Block = self._query("table.fetch", index=False, **span).raw["Fetch"].rows
        return rows

    def _schema(self) -> pa.Schema:
        """The columns, with the types that pandas would get."""
        import pyarrow as pa

        return pa.table(_core.with_dates(self._no_rows())).schema

    def _no_rows(self) -> pa.Table:
        import pyarrow as pa

        return pa.table(self.with_params(orderby=None, sortby=None)._fetch(0, 0))

    def run(
        self,
        func: Callable[..., Any],
        mode: str | None = None,
        casOut: Any = None,
        options: Iterable[Any] | None = None,
    ) -> Any:
        """Calls `func(pyarrow.Table)` on the workers, and returns a list of what it returned.

        Args:
            mode: `local` gives it each worker's rows, `single` all rows on one worker, and `byGroup` each
                group of the table's `groupBy`. `concurrent` calls `func(table, option)` on all rows for
                each of `options`. By default a `groupBy` or `options` decides, and otherwise it is `local`.
            casOut: Makes a table of the tables that `func` returns, and returns that instead.
        """
        if self._sort_by:
            raise ParameterError("run() does not follow sort_values(). Give the table an `orderBy` instead.")
        given = {"table": self, "mode": mode, "casOut": casOut}
        ran = functions.run(self.session._core, self.session._scheduler is not None, given, func, options)
        return self.session.CASTable(ran[1], ran[0]) if isinstance(ran, tuple) else ran

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.session._core.stream(self.params, False, requested_schema).__arrow_c_stream__()

    def to_arrow(self) -> pa.Table:
        """The table, with buffers that point into the mapped files."""
        import pyarrow as pa

        return pa.table(self.session._core.stream(self.params, True))

    def blocks(self) -> list[Block]:
        """The active blocks, in order."""
        if self._sort_by:
            raise ParameterError(
                "Blocks are as they are stored, not sorted. Call blocks() before sort_values()."
            )
        stored = self.with_params(orderby=None)
        return [Block(rows) for rows in self.session._core.blocks(stored.params, False)]

    def _narrowed(self, names: Sequence[str]) -> Self:
        """A handle on just these columns, each with any label or format that `vars` gave it."""
        given = {name_of(spec).upper(): spec for spec in listed(self.params.get("vars"))}
        return self.with_params(vars=[given.get(name.upper(), name) for name in names], onlyvars=True)

    def to_pandas(self, columns: Sequence[str] | str | None = None) -> pd.DataFrame:
        """A copy of the table, in which numbers with a SAS date, time or datetime format are such values."""
        return views.to_pandas((self if columns is None else self._narrowed(listed(columns))).to_arrow())

    to_frame = to_pandas


def listed(value: Any) -> list[Any]:
    """One item stands for a list, as in an action's parameters."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def result_name() -> str:
    return f"_SQL_{os.urandom(12).hex().upper()}"


class _Keys(list[Any]):
    """`t.groupBy` is swat's way to read the keys, and the action's name too."""

    def __init__(self, keys: list[Any], action: Callable[..., CASResults]) -> None:
        super().__init__(keys)
        self._action = action

    def __call__(self, *positional: Any, **named: Any) -> CASResults:
        return self._action(*positional, **named)


def name_of(column: str | Mapping[str, Any]) -> str:
    return str(_canonical(column).get("name") if isinstance(column, Mapping) else column)


def _canonical(params: Mapping[str, Any]) -> dict[str, Any]:
    """With lower-case keys and no aliases. The last of two spellings wins, and None removes a key."""
    named = {_ALIASES.get(key.lower(), key.lower()): value for key, value in params.items()}
    return {key: value for key, value in named.items() if value is not None}


def _reopen(kind: type[Handle], server: Address, params: dict[str, Any]) -> Handle:
    """Its session opens at first use: Dask's scheduler unpickles a task's arguments, and must not wait."""
    table = object.__new__(kind)
    vars(table).update(_server=server, params=params, _snapshot=None)
    return table
