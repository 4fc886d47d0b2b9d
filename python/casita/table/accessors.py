"""A column's `str` and `dt`. Each is given the column's tree, and its way to make a column of another."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable
from typing import Generic, TypeVar

from ..errors import ParameterError
from . import expression
from .expression import Kind, Node, call, number, operate

Column = TypeVar("Column")
_OUTER_SPACE = expression.text(r"s/\A\s+|\s+\z//")


def _any_of(texts: str | tuple[str, ...]) -> str:
    choices = [texts] if isinstance(texts, str) else texts
    return f"(?:{'|'.join(map(re.escape, choices))})" if choices else r"[^\s\S]"


def _delimited(pattern: str) -> str:
    return re.sub(r"(?s)(\\.)|/", lambda found: found[1] or r"\/", pattern)


def _matches(tree: Node, pattern: str, case: bool = True) -> Node:
    written = expression.text(f"/{_delimited(pattern)}/{'' if case else 'i'}")
    return operate(">", call("prxmatch", written, call("trimn", tree)), number(0))


def _changed(tree: Node, pattern: str, written: str = "", times: int = 1, case: bool = True) -> Node:
    change = expression.text(f"s/{_delimited(pattern)}/{written}/{'' if case else 'i'}")
    return call("prxchange", change, number(int(times)), call("trimn", tree))


def _in_characters(tree: Node) -> Node:
    """SAS's functions count bytes, unless the text is VARCHAR."""
    return call("trimn", call("typed", tree, expression.text("Utf8")))


class Parts(Generic[Column]):
    """What `str.split` gives. As in pandas, `.str[i]` and `.str.get(i)` choose one."""

    def __init__(
        self, tree: Node, derive: Callable[[Node, Kind], Column], separator: str | None, splits: int
    ) -> None:
        self._tree, self._derive, self._splits = tree, derive, splits
        self._separator, self._part = (re.escape(separator), "(?s:.*?)") if separator else (r"\s+", r"\S+")

    def get(self, i: int) -> Column:
        """Missing where there are too few."""
        if i < 0 < self._splits:
            raise ParameterError("With `n`, choose a part from the start.")
        part, separator = self._part, self._separator
        if i < 0:
            # The greedy start leaves just so many parts after the one that is wanted.
            pattern = rf"\A(?:(?s:.*){separator})?({part})(?:{separator}{part}){{{-1 - i}}}\z"
        else:
            rest = "((?s:.*))" if 0 < self._splits == i else rf"({part})(?:{separator}(?s:.*))?"
            pattern = rf"\A(?:{part}{separator}){{{i}}}{rest}\z"
        is_there = _matches(self._tree, r"[^\s\S]" if 0 < self._splits < i else pattern)
        return self._derive(
            call("ifc", is_there, _changed(self._tree, pattern, "$1"), expression.text("")), "text"
        )

    __getitem__ = get

    @property
    def str(self) -> Parts[Column]:
        return self


class TextMethods(Generic[Column]):
    """`t["x"].str`. Trailing blanks never count."""

    def __init__(self, tree: Node, derive: Callable[[Node, Kind], Column]) -> None:
        self._tree, self._derive = tree, derive

    def contains(self, pat: str, case: bool = True, regex: bool = True) -> Column:
        return self._derive(_matches(self._tree, pat if regex else re.escape(pat), case), "condition")

    def replace(self, pat: str, repl: str, n: int = -1, case: bool = True, regex: bool = False) -> Column:
        if not isinstance(pat, str) or not isinstance(repl, str):
            raise ParameterError("replace takes two texts. For a function, use the table's run().")
        parts = re.split(r"\\(\d)|\\g<(\d)>", repl) if regex else [repl]
        written = "".join(
            f"${part}" if at % 3 else re.sub(r"[\\$/]", r"\\\g<0>", part)
            for at, part in enumerate(parts)
            if part
        )
        changed = _changed(self._tree, pat if regex else re.escape(pat), written, n, case)
        return self._derive(call("ifc", call("missing", self._tree), self._tree, changed), "text")

    def len(self) -> Column:
        """In characters."""
        length = call("lengthn", _in_characters(self._tree))
        return self._derive(call("ifn", call("missing", self._tree), expression.MISSING, length), "number")

    def slice(self, start: int | None = None, stop: int | None = None) -> Column:
        text = _in_characters(self._tree)

        def place(at: int) -> Node:
            return (
                number(at)
                if at >= 0
                else call("max", number(0), operate("+", call("lengthn", text), number(at)))
            )

        first = place(int(start or 0))
        length = () if stop is None else (operate("-", place(int(stop)), first),)
        return self._derive(call("substrn", text, operate("+", first, number(1)), *length), "text")

    def __getitem__(self, key: int | builtins.slice) -> Column:
        if isinstance(key, int):
            return self.slice(key, key + 1 or None)
        if key.step not in (None, 1):
            raise ParameterError("A slice of text takes no step.")
        return self.slice(key.start, key.stop)

    def split(
        self, pat: str | None = None, n: int = -1, expand: bool = False, regex: bool | None = None
    ) -> Parts[Column]:
        """At each `pat`, taken as it is, or else at white space. Choose a part with `.str[i]`."""
        if expand or pat == "":
            raise ParameterError(
                "split takes a separator, and no `expand`. Choose each part, as in split(',').str[0]."
            )
        if pat and (len(pat) > 1 if regex is None else regex) and re.search(r"[][.^$*+?{}\\|()]", pat):
            raise ParameterError(
                "split takes no regular expression. Add regex=False, or use replace() first."
            )
        tree = self._tree if pat else call("prxchange", _OUTER_SPACE, number(-1), self._tree)
        return Parts(tree, self._derive, pat, n)

    def startswith(self, pat: str | tuple[str, ...]) -> Column:
        return self.contains(rf"\A{_any_of(pat)}")

    def endswith(self, pat: str | tuple[str, ...]) -> Column:
        return self.contains(rf"{_any_of(pat)}\z")

    def upper(self) -> Column:
        return self._derive(call("upcase", self._tree), "text")

    def lower(self) -> Column:
        return self._derive(call("lowcase", self._tree), "text")

    def strip(self) -> Column:
        return self._derive(call("prxchange", _OUTER_SPACE, number(-1), self._tree), "text")


def _date_part(function: str, of_date: bool = True) -> property:
    def part(parts: DateParts[Column]) -> Column:
        inner = parts._day() if of_date else parts._tree
        needs = ("date", "datetime") if of_date else ("datetime", "time")
        return parts._derive(call(function, inner), "number", needs)

    return property(part)


class DateParts(Generic[Column]):
    """`t["x"].dt`."""

    def __init__(
        self, tree: Node, derive: Callable[[Node, Kind, tuple[str, ...]], Column], kind: Kind
    ) -> None:
        self._tree, self._derive, self._kind = tree, derive, kind

    year, quarter, month, day = map(_date_part, ("year", "qtr", "month", "day"))
    hour, minute = _date_part("hour", of_date=False), _date_part("minute", of_date=False)

    @property
    def dayofweek(self) -> Column:
        """Monday is 0."""
        day = call("mod", operate("+", call("weekday", self._day()), number(5)), number(7))
        return self._derive(day, "number", ("date", "datetime"))

    weekday = day_of_week = dayofweek

    @property
    def date(self) -> Column:
        return self._derive(
            call("typed", self._day(), expression.text("Date32")), "date", ("date", "datetime")
        )

    def floor(self, freq: str) -> Column:
        """To a fixed step, such as "15min", "h" or "D"."""
        import pandas as pd

        try:
            step = pd.tseries.frequencies.to_offset(freq).nanos
        except ValueError:
            raise ParameterError(
                f"floor takes a fixed step, such as '15min', 'h' or 'D', not {freq!r}."
            ) from None
        moment = (
            call("typed", self._tree, expression.text("Timestamp(Microsecond, None)"))
            if self._kind == "date"
            else self._tree
        )
        return self._derive(call("typed", moment, number(step)), "datetime", ("datetime", "date"))

    def _day(self) -> Node:
        return call("datepart", self._tree) if self._kind == "datetime" else self._tree
