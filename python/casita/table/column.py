"""One column of a table, or an expression of several."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .. import dispatch
from ..dispatch import UnknownActionError
from ..errors import ParameterError
from . import charts, descriptions, expression, statistics
from .accessors import DateParts, TextMethods
from .aggregates import Aggregates, check_numpy
from .expression import NUMERIC, SPANS, TEMPORAL, Kind, Node, call, number, operate
from .selection import Selection, suggestion

if TYPE_CHECKING:
    import numpy.typing as npt
    import pandas as pd

_UNNAMED, _SORT_KEY = "_value_", "_order_"

_Operator = Callable[["CASColumn", Any], "CASColumn"]


def _comparison(symbol: str) -> _Operator:
    def compare(column: CASColumn, other: Any) -> CASColumn:
        table, tree, kind = column._operand(other)
        column._check_comparable(kind, other)
        sides = _in_one_unit((column._tree, column._kind), (tree, kind))
        return CASColumn(table, column.name, "condition", operate(symbol, *sides))

    return compare


def _arithmetic(symbol: str, reflected: bool = False) -> _Operator:
    def calculate(column: CASColumn, other: Any) -> CASColumn:
        table, tree, kind = column._operand(other)
        sides = [(column._tree, column._kind), (tree, kind)][:: -1 if reflected else 1]
        kinds = [kind for _, kind in sides]
        if kinds == ["text", "text"] and symbol == "+":
            # A column's trailing blanks are padding, and a constant's are meant.
            parts = (side if side.form == "text" and side.text else call("trimn", side) for side, _ in sides)
            return CASColumn(table, column.name, "text", operate("||", *parts))
        if "text" in kinds:
            raise ParameterError(f"Text can only be added to text, and '{column.name}' meets {other!r}.")
        moments = [kind for kind in kinds if kind in ("date", "datetime")]
        if kinds == ["date", "date"] and symbol == "-" and not isinstance(other, CASColumn) and tree.operands:
            day, fraction = tree.operands
            whole = expression.typed(operate("-", *[column._tree, day][:: -1 if reflected else 1]))
            return CASColumn(table, column.name, "days", operate("+" if reflected else "-", whole, fraction))
        tree = _calculation(symbol, *_in_one_unit(*sides))
        moves = moments and symbol in ("+", "-")
        return CASColumn(
            table, column.name, _result_kind(symbol, kinds), expression.typed(tree) if moves else tree
        )

    return calculate


def _result_kind(symbol: str, kinds: list[Kind]) -> Kind:
    moments = sum(kind in ("date", "datetime") for kind in kinds)
    spans = [kind in (*SPANS, "time") for kind in kinds]
    unit: Kind = "seconds" if _counts_seconds(kinds) else "days"
    if moments and symbol in ("+", "-"):
        return unit if moments > 1 else "datetime" if unit == "seconds" else "date"
    is_scaled = spans == [True, False] or (symbol == "*" and spans == [False, True])
    return unit if any(spans) and symbol != "**" and (is_scaled or symbol in ("+", "-", "%")) else "number"


def _counts_seconds(kinds: Iterable[Kind]) -> bool:
    return any(kind in ("datetime", "time", "seconds") for kind in kinds)


def _calculation(symbol: str, left: Node, right: Node) -> Node:
    if symbol == "//":
        return call("floorz", operate("/", left, right))
    if symbol == "%":
        # Python's remainder has the divisor's sign, and SAS's the dividend's.
        remainder = call("modz", left, right)
        signs_differ = operate("<", operate("*", remainder, right), number(0))
        return operate("+", remainder, operate("*", right, signs_differ))
    return operate(symbol, left, right)


def _logical(word: str) -> _Operator:
    def combine(column: CASColumn, other: Any) -> CASColumn:
        table, tree, kind = column._operand(other)
        if column._kind != "condition" or not (kind == "condition" or isinstance(other, bool)):
            raise ParameterError('& and | join conditions, each in brackets: (t["x"] > 1) & (t["y"] < 2).')
        return CASColumn(table, column.name, "condition", operate(word, column._tree, tree))

    return combine


def _in_one_unit(*sides: tuple[Node, Kind]) -> list[Node]:
    """Days that meet seconds are counted in seconds."""

    def in_seconds(tree: Node, kind: Kind) -> Node:
        if kind == "days":
            return operate("*", tree, number(expression.SECONDS_A_DAY))
        return call("dhms", tree, *[number(0)] * 3) if kind == "date" else tree

    converts = _counts_seconds(kind for _, kind in sides)
    return [in_seconds(tree, kind) if converts else tree for tree, kind in sides]


class CASColumn(Aggregates):
    """`t["x"]`, or an expression such as `t["x"] * 2 > t["y"]`. The workers compute it when it is used."""

    # NumPy's scalars then leave `np.float64(2) * column` to the column.
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, table: Selection, name: str, kind: Kind, tree: Node | None = None) -> None:
        self.name = name
        self._table, self._kind = table, kind
        self._is_computed = tree is not None
        self._tree = tree or table._column_tree(name)

    __eq__, __ne__ = _comparison("="), _comparison("^=")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", True)
    __pow__, __rpow__ = _arithmetic("**"), _arithmetic("**", True)
    __floordiv__, __mod__ = _arithmetic("//"), _arithmetic("%")
    __and__ = __rand__ = _logical("and")
    __or__ = __ror__ = _logical("or")

    def __invert__(self) -> CASColumn:
        return self._derived(operate("not", self._tree), "condition", needs=("condition",))

    def __neg__(self) -> CASColumn:
        return self._rescaled(operate("-", self._tree))

    def abs(self) -> CASColumn:
        return self._rescaled(call("abs", self._tree))

    __abs__ = abs

    def round(self, decimals: int = 0) -> CASColumn:
        """Rounds halves away from zero, as SAS does."""
        unit = Node("number", f"1e{-int(decimals)}")
        return self._rescaled(call("round", self._tree, unit))

    def _rescaled(self, tree: Node) -> CASColumn:
        return self._derived(tree, self._kind if self._kind in SPANS else "number", needs=NUMERIC)

    def isna(self) -> CASColumn:
        """Whether each value is missing. Blank text is."""
        return self._derived(call("missing", self._tree), "condition")

    def notna(self) -> CASColumn:
        return ~self.isna()

    isnull, notnull = isna, notna

    def fillna(self, value: Any) -> CASColumn:
        table, tree, kind = self._operand(value)
        self._check_comparable(kind, value)
        if kind != self._kind and kind in TEMPORAL:
            raise ParameterError(f"'{self.name}' is a {self._kind} column, and cannot hold a {kind}.")
        if kind != self._kind and {kind, self._kind} == set(SPANS):
            raise ParameterError(f"'{self.name}' counts {self._kind}, and its filler counts {kind}.")
        if kind == "text":
            return CASColumn(
                table, self.name, kind, call("ifc", call("missing", self._tree), tree, self._tree)
            )
        filled = expression.typed(call("coalesce", self._tree, tree))
        if self._kind != "condition":
            return CASColumn(table, self.name, self._kind, filled)
        if kind == "condition" or isinstance(value, bool):
            return CASColumn(table, self.name, "condition", operate("=", filled, number(1)))
        return CASColumn(table, self.name, "number", call("coalesce", self._tree, tree))

    def where(self, cond: CASColumn, other: Any = None) -> CASColumn:
        """Its own values where the condition holds, and elsewhere `other`, by default missing."""
        return self.mask(~self._condition(cond), other)

    def mask(self, cond: CASColumn, other: Any = None) -> CASColumn:
        """`other` where the condition holds, and elsewhere its own values."""
        table, tree, kind = self._operand(other)
        table = cond._table if self._condition(cond)._table._can_compute(table) else table
        self._check_comparable(kind, other)
        if kind != self._kind and kind in TEMPORAL:
            raise ParameterError(f"'{self.name}' is a {self._kind} column, and cannot hold a {kind}.")
        chosen = call("ifc" if kind == "text" else "ifn", cond._condition_on(table), tree, self._tree)
        if self._kind != "condition":
            return CASColumn(
                table, self.name, self._kind, chosen if kind == "text" else expression.typed(chosen)
            )
        counted = CASColumn(table, self.name, "number", operate("+", chosen, number(0)))
        return counted.astype(bool) if kind == "condition" or isinstance(other, bool | None) else counted

    def _condition(self, cond: Any) -> CASColumn:
        if not isinstance(cond, CASColumn):
            raise ParameterError(f'Give a condition, such as t["{self.name}"] > 0.')
        return cond

    def clip(self, lower: Any = None, upper: Any = None) -> CASColumn:
        """A missing value, or a missing bound, changes nothing."""
        if isinstance(lower, numbers.Real) and isinstance(upper, numbers.Real) and upper < lower:
            lower, upper = upper, lower
        clipped = self if lower is None else self.mask(self.notna() & (self < lower), lower)
        if upper is None:
            return clipped
        is_above = (clipped > upper) & (
            upper.notna() if isinstance(upper, CASColumn) else not expression.is_missing(upper)
        )
        return clipped.mask(is_above, upper)

    def map(self, arg: Mapping[Any, Any] | pd.Series) -> CASColumn:
        """Looks each value up in a dict. One that it lacks becomes missing, or a defaultdict's default."""
        if not hasattr(arg, "items"):
            raise ParameterError("map takes a dict or a Series. For a function, use the table's run().")
        otherwise = (getattr(arg, "default_factory", None) or type(None))()
        kinds = {
            expression.literal(own)[1]
            for _, own in [*arg.items(), (0, otherwise)]
            if not expression.is_missing(own)
        }
        if len(kinds) != 1 or not len(arg):
            raise ParameterError("map needs one or more values, all text, all numbers or all dates.")
        (made,), pairs = kinds, []
        for key, value in arg.items():
            if isinstance(value, numbers.Integral) and int(float(value)) != value:
                raise ParameterError(f"map gives doubles, which cannot hold {value}. Use merge().")
            tree, kind = expression.literal(key, self._kind)
            self._check_comparable(kind, key)
            pairs += [tree, expression.literal(value, made)[0]]
        return self._derived(call("typed", self._tree, expression.literal(otherwise, made)[0], *pairs), made)

    def astype(self, dtype: Any) -> CASColumn:
        """A fraction is cut off, and a missing value stays so. A value that does not fit is an error."""
        (own, kind), tree = expression.arrow_type(dtype), self._tree
        if (self._kind, kind) == ("condition", "text"):
            return self.map({True: "True", False: "False"})
        if (self._kind, kind) == ("text", "condition"):
            return self.notna()
        return self._derived(call("typed", tree, expression.text(own)), kind)

    def any(self, **numpy: Any) -> Any:
        """Whether any value is neither missing nor zero."""
        check_numpy(numpy)
        return self.astype(bool).fillna(False).sum() > 0

    def all(self, **numpy: Any) -> Any:
        """Whether no value is zero."""
        check_numpy(numpy)
        some_false = (~self.astype(bool).fillna(True)).any()
        return ~some_false if self._table._groups() else not some_false

    def between(self, left: Any, right: Any) -> CASColumn:
        """Both ends are included."""
        inside: CASColumn = (self >= left) & (self <= right)
        return inside

    def isin(self, values: Iterable[Any]) -> CASColumn:
        if isinstance(values, str | CASColumn):
            raise ParameterError("isin takes a list of values.")
        items = []
        for value in values:
            tree, kind = expression.literal(value, self._kind)
            self._check_comparable(kind, value)
            items.append(tree)
        found = Node("in", "", (self._tree, *(item for item in items if not item.operands)))
        # A list holds only literals, and an infinity is none. A fraction of a day is no date's value.
        for infinity in dict.fromkeys(item for item in items if item.operands and self._kind != "date"):
            found = operate("or", found, operate("=", self._tree, infinity))
        return self._derived(found, "condition")

    def _derived(self, tree: Node, kind: Kind, needs: tuple[str, ...] | None = None) -> CASColumn:
        if needs is not None and self._kind not in needs:
            raise ParameterError(f"This needs a {needs[0]} column, and '{self.name}' is a {self._kind} one.")
        return CASColumn(self._table, self.name, kind, tree)

    def _operand(self, other: Any) -> tuple[Selection, Node, Kind]:
        """The table on which both sides can be computed, and the other side's tree and kind."""
        if not isinstance(other, CASColumn):
            return self._table, *expression.literal(other, self._kind)
        table = other._table if other._table._can_compute(self._table) else self._table
        return table, other._tree_on(table), other._kind

    def _tree_on(self, table: Selection) -> Node:
        if not table._can_compute(self._table) and not table._has_kept(self._table, self._tree):
            raise ParameterError(
                f"'{self.name}' belongs to another table, to fewer rows, or to a replaced column. "
                "Take both from one handle, or join the tables with merge()."
            )
        return self._tree

    def _condition_on(self, table: Selection) -> Node:
        if self._kind != "condition":
            raise ParameterError(f'Choose rows by a condition, such as t["{self.name}"] > 0.')
        return self._tree_on(table)

    def _check_comparable(self, kind: Kind, other: Any) -> None:
        if (self._kind == "text") != (kind == "text"):
            raise ParameterError(f"'{self.name}' is a {self._kind} column, and {other!r} is a {kind} value.")

    def _alone(self) -> tuple[Selection, str]:
        """A handle that has only this column, and the column's name there."""
        if not self._is_computed:
            return self._table._narrowed([self.name]), self.name
        return self._table._with_computed(_UNNAMED, self._tree, self._kind)._narrowed([_UNNAMED]), _UNNAMED

    def _measured(self) -> Selection:
        return self._alone()[0]

    def _shaped(self, frame: pd.DataFrame) -> Any:
        return self._columns_of(frame) if self._table._groups() else frame.iloc[0, 0]

    def _columns_of(self, frame: pd.DataFrame) -> pd.Series:
        return frame.iloc[:, 0].rename(self.name)

    def _extreme(self, statistic: str) -> Any:
        if self._kind != "text" or self._table._groups():
            return super()._extreme(statistic)
        return next(iter(self[self.notna()].sort_values(ascending=statistic == "min").head(1)), None)

    @property
    def dtype(self) -> str:
        return str(self._measured().dtypes.iloc[0])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def plot(self) -> charts.Charts:
        table, name = self._alone()
        return charts.Charts(table, {name: self.name})

    def hist(self, bins: int = 10, **options: Any) -> Any:
        return self.plot.hist(bins=bins, **options)

    def head(self, n: int = 5) -> pd.Series:
        return self._columns_of(self._measured().head(n))

    def tail(self, n: int = 5) -> pd.Series:
        return self._columns_of(self._measured().tail(n))

    def to_pandas(self) -> pd.Series:
        """A copy of the values."""
        return self._columns_of(self._measured().to_pandas())

    def to_numpy(self, copy: bool | None = None, **options: Any) -> npt.NDArray[Any]:
        """As `CASTable.to_numpy`."""
        table, name = self._alone()
        return table.to_numpy(name, copy, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        array = self.to_numpy(copy)
        return array if dtype is None else array.astype(dtype, copy=False)

    def sort_values(self, ascending: bool = True) -> CASColumn:
        if not self._is_computed:
            return CASColumn(self._table._sorted([self.name], ascending), self.name, self._kind)
        table = self._table._with_computed(_SORT_KEY, self._tree, self._kind)
        return CASColumn(table._sorted([_SORT_KEY], ascending), self.name, self._kind, self._tree)

    def value_counts(
        self, normalize: bool = False, ascending: bool = False, dropna: bool = True
    ) -> pd.Series:
        """The number of rows of each value, the commonest first."""
        counts = descriptions.ranked(self._measured(), [], normalize, ascending, dropna)
        return counts.rename_axis([*counts.index.names[:-1], self.name])

    def unique(self) -> npt.NDArray[Any]:
        """The distinct values, in ascending order."""
        if self._table._groups():
            raise ParameterError("unique() does not take groups. value_counts() lists the values of each.")
        table, name = self._alone()
        values = statistics.counts(table, [name], raw=True).index.sort_values()
        would_round = values.dtype.kind in "iu" and values.hasnans
        return (
            values.astype(object).where(values.notna(), None).to_numpy() if would_round else values.to_numpy()
        )

    def describe(self, percentiles: Iterable[float] | None = None) -> pd.Series | pd.DataFrame:
        described = descriptions.describe(self._measured(), percentiles, None)
        return described.droplevel(0, axis=1) if self._table._groups() else self._columns_of(described)

    def agg(self, func: str | Iterable[str] | None = None, **named: str) -> Any:
        """One statistic by name, or several. Or else `name=statistic`."""
        if func is None or named:
            table, own = self._alone()
            frame = descriptions.named(
                table, func, {name: (own, statistic) for name, statistic in named.items()}
            )
            return frame if self._table._groups() else self._columns_of(frame)
        if isinstance(func, str) or not isinstance(func, Iterable):
            return self._aggregate(func)
        frame = descriptions.aggregate(self._measured(), list(func))
        return frame.droplevel(0, axis=1) if self._table._groups() else self._columns_of(frame)

    def __getitem__(self, condition: CASColumn) -> CASColumn:
        if not isinstance(condition, CASColumn):
            raise ParameterError("A column takes a condition in brackets. For rows by position, use head().")
        table = self._table._filtered(condition._condition_on(self._table))
        return CASColumn(table, self.name, self._kind, self._tree if self._is_computed else None)

    def __iter__(self) -> Any:
        return iter(self.to_pandas())

    def __len__(self) -> int:
        return len(self._table)

    def __bool__(self) -> bool:
        raise ParameterError(
            "A column is neither true nor false. Use &, | and ~ in place of and, or and not."
        )

    def _as_parameter(self) -> dict[str, Any]:
        return self._measured()._as_parameter()

    def __getattr__(self, name: str) -> Any:
        try:
            return dispatch.resolve(
                lambda action, **params: self._measured().retrieve(action, **params), name
            )
        except UnknownActionError:
            hint = suggestion(name, dir(type(self))) or " to_pandas() has all of pandas's methods."
            raise UnknownActionError(f"A column has no method '{name}'.{hint}") from None

    def __repr__(self) -> str:
        return f"<CASColumn {self._tree} of {self._table.name}>"

    @property
    def dt(self) -> DateParts[CASColumn]:
        return DateParts(self._tree, self._derived, self._kind)

    # Last, since it hides the type `str` from what follows it.
    @property
    def str(self) -> TextMethods[CASColumn]:
        return TextMethods(self._tree, functools.partial(self._derived, needs=("text",)))
