"""Builds trees of SAS expressions from Python's names and values. The core writes them as code."""

from __future__ import annotations

import datetime as dt
import decimal
import math
import numbers
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .. import _core
from ..errors import ParameterError
from ..views import fits_double

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal["number", "days", "seconds", "condition", "text", "date", "datetime", "time", "other"]

SPANS = ("days", "seconds")
"""Numbers whose unit is known, since they are differences of dates or of datetimes."""
NUMERIC = ("number", "condition", *SPANS)
TEMPORAL = ("date", "datetime", "time")
SECONDS_A_DAY = 86_400
_SAS_EPOCH_NANOSECONDS = -3653 * SECONDS_A_DAY * 10**9

_UNITS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


def kind_of(arrow_type: pa.DataType) -> Kind:
    from pyarrow import types

    tests: dict[Kind, tuple[Any, ...]] = {
        "number": (types.is_floating, types.is_integer, types.is_decimal, types.is_null),
        "condition": (types.is_boolean,),
        "text": (types.is_string,),
        "date": (types.is_date,),
        "datetime": (types.is_timestamp,),
        "time": (types.is_time, types.is_duration),
    }
    return next((kind for kind in tests if any(test(arrow_type) for test in tests[kind])), "other")


class Node(NamedTuple):
    """`Form`, in the crate casita-syntax, says what each form means."""

    form: str
    text: str = ""
    operands: tuple[Node, ...] = ()

    def __str__(self) -> str:
        return _core.write_code(self)


MISSING = Node("number", ".")


def text(value: str) -> Node:
    return Node("text", value)


def code(written: str) -> Node:
    """A user's expression, with Python's `==` and `!=` as SAS writes them."""
    theirs = {"==": "=", "!=": "^="}
    return Node(
        "code", re.sub(r"""'[^']*'|"[^"]*"|==|!=""", lambda found: theirs.get(found[0], found[0]), written)
    )


def name(column: str) -> Node:
    return Node("name", column)


def number(value: float) -> Node:
    return Node("number", repr(value))


def call(function: str, *arguments: Node) -> Node:
    return Node("call", function, arguments)


def operate(operator: str, *operands: Node) -> Node:
    return Node("operator", operator, operands)


def typed(tree: Node) -> Node:
    """With the type that pandas would give it, where SAS has only doubles and padded text."""
    return tree if tree.form == "name" or tree[:2] == ("call", "typed") else call("typed", tree)


def arrow_type(dtype: Any) -> tuple[str, Kind]:
    """The core's name for a type of pandas or NumPy."""
    import pandas as pd

    try:
        own = pd.api.types.pandas_dtype(dtype)
    except TypeError:
        own = None
    named = str(own).lower()
    if own is not None and (own.kind == "U" or named in ("str", "string", "object")):
        return "Utf8", "text"
    if named in ("bool", "boolean"):
        return "Boolean", "condition"
    if re.fullmatch(r"u?int\d+|float(32|64)", named):
        return named.title().replace("Ui", "UI"), "number"
    if unit := re.fullmatch(r"datetime64\[(s|ms|us|ns)\]", named):
        return f"Timestamp({_UNITS[unit[1]]}, None)", "datetime"
    raise ParameterError(
        f"astype takes a type of integers, floats, bool, str or datetime64[unit], not {dtype!r}."
    )


def is_missing(value: Any) -> bool:
    import pandas as pd

    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def literal(value: Any, beside: Kind = "other") -> tuple[Node, Kind]:
    """A constant's tree and kind. `beside` is the kind of the column that it is to meet."""
    import numpy as np
    import pandas as pd

    if is_missing(value):
        return (text(""), "text") if beside == "text" else (MISSING, "number")
    if isinstance(value, str) and beside not in TEMPORAL:
        return text(value), "text"
    if isinstance(value, dt.timedelta | np.timedelta64):
        seconds = pd.Timedelta(value).total_seconds()
        in_days = beside in ("date", "days")
        return (number(seconds / SECONDS_A_DAY), "days") if in_days else (number(seconds), "seconds")
    if isinstance(value, str | dt.date | dt.time | np.datetime64):
        return _temporal(value, beside)
    if isinstance(value, numbers.Integral | np.bool_):
        return number(int(value)), "number"
    if isinstance(value, numbers.Real | decimal.Decimal):
        if math.isinf(value):
            infinity = call("constant", text("infinity"))
            return (operate("-", infinity) if value < 0 else infinity), "number"
        is_exact = isinstance(value, decimal.Decimal)
        return (Node("number", f"{value:f}") if is_exact else number(float(value))), "number"
    raise ParameterError(
        f"A {type(value).__name__} cannot be used here. Give a number, text, date or column."
    )


def _temporal(value: Any, beside: Kind) -> tuple[Node, Kind]:
    """SAS counts a date in days and a datetime in seconds, so the column decides which to write."""
    import pandas as pd

    try:
        if isinstance(value, dt.time) or (beside == "time" and isinstance(value, str)):
            time = dt.time.fromisoformat(value) if isinstance(value, str) else value
            return Node("time", time.replace(tzinfo=None).isoformat()), "time"
        moment = pd.Timestamp(dt.datetime.fromisoformat(value) if isinstance(value, str) else value)
    except ValueError:
        example = "09:30:00" if beside == "time" else "2024-01-31"
        raise ParameterError(f"{value!r} is not a {beside}. Write one like '{example}'.") from None
    if moment.tzinfo is not None:
        moment = moment.tz_convert("UTC")
    day = f"{moment.day:02}{_MONTHS[moment.month - 1]}{moment.year:04}"
    seconds = Node("datetime", f"{day}:{moment.time().isoformat()}")
    if moment.nanosecond:
        # A datetime literal is a double, which is too coarse.
        seconds = Node("number", f"{decimal.Decimal(moment.value - _SAS_EPOCH_NANOSECONDS).scaleb(-9):f}")
    if beside == "datetime" or (beside != "date" and isinstance(value, dt.datetime)):
        return seconds, "datetime"
    if moment.time() == dt.time():
        return Node("date", day), "date"
    fraction = (moment - moment.normalize()).total_seconds() / SECONDS_A_DAY
    return operate("+", Node("date", day), number(fraction)), "date"


def constant_column(value: Any) -> tuple[Node, Kind]:
    import numpy as np

    tree, kind = literal(value)
    if isinstance(value, bool | np.bool_):
        return operate("=", tree, number(1)), "condition"
    return typed(tree) if isinstance(value, numbers.Integral) and not fits_double(value) else tree, kind


def format_for(kind: Kind) -> str | None:
    """The format by which a computed number is known for a date or a time."""
    return {"date": "DATE9.", "datetime": "DATETIME26.6", "time": "TIME15.6"}.get(kind)


class Assignment(NamedTuple):
    """A computed column."""

    column: str
    tree: Node
    kind: Kind

    def statements(self) -> Node:
        target, sas_format = name(self.column), format_for(self.kind)
        # Without a length, text is cut to that of the first value that the code names.
        before = [Node("varchar", "", (target,))] if self.kind == "text" else []
        after = [Node("format", sas_format, (target,))] if sas_format else []
        value = self.tree if self.kind in ("number", *SPANS) else typed(self.tree)
        return Node("statements", "", (*before, Node("assign", "", (target, value)), *after))


def program(parts: Iterable[str | Assignment]) -> str:
    """A `computedVarsProgram` of users' own statements and of computed columns."""
    trees = (Node("code", part) if isinstance(part, str) else part.statements() for part in parts)
    return str(Node("statements", "", tuple(trees)))
