"""`t.plot`. Each chart is drawn from aggregates, so that no row is fetched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import ParameterError
from . import expression, statistics
from .expression import NUMERIC, Node, call, number, operate
from .handle import listed
from .selection import Selection

_MOST_BARS = 200
_KINDS = ("line", "bar", "barh", "hist", "box", "scatter")


class Charts:
    """Each takes `ax`, `title` and `figsize`, passes other options to matplotlib, and returns the axes."""

    def __init__(self, table: Selection, labels: Mapping[str, str] | None = None) -> None:
        self._table, self._labels = table, labels or {}

    def __call__(
        self, x: str | None = None, y: str | Sequence[str] | None = None, kind: str = "line", **options: Any
    ) -> Any:
        if kind not in _KINDS:
            raise ParameterError(f"`kind` must be one of {', '.join(_KINDS)}, not {kind!r}.")
        return getattr(self, kind)(
            **{key: value for key, value in {"x": x, "y": y}.items() if value is not None}, **options
        )

    def hist(self, y: str | Sequence[str] | None = None, bins: int = 10, **options: Any) -> Any:
        """The numeric columns' counts, in the same equal bins."""
        import numpy as np

        names, ax = self._numbers(y), _axes(options)
        if not isinstance(bins, int) or bins < 1:
            raise ParameterError("`bins` must be a number of equal bins.")
        limits = options.pop("range", None)
        ends = [limits or self._range(name) for name in names]
        edges = np.histogram_bin_edges([end for pair in ends for end in pair], bins)
        for name in names:
            table = self._binned(self._table, name, "_bin_", edges)
            for symbol, limit in zip((">=", "<="), limits or (), strict=False):
                table = table._filtered(operate(symbol, _as_number(name), number(float(limit))))
            counts = statistics.counts(table, ["_bin_"], raw=True).reindex(range(bins), fill_value=0)
            style = {"label": self._labels.get(name, name), "alpha": 1 if len(names) == 1 else 0.6} | options
            ax.hist(edges[:-1], edges, weights=counts.to_numpy(), **style)
        ax.set_ylabel("Frequency")
        ax.legend()
        return ax

    def bar(
        self, x: str | None = None, y: str | Sequence[str] | None = None, agg: str = "mean", **options: Any
    ) -> Any:
        """A statistic of `y` for each value of `x`, or with no `y`, the rows of each."""
        return self._by_value(x, y, agg).plot.bar(**options)

    def barh(
        self, x: str | None = None, y: str | Sequence[str] | None = None, agg: str = "mean", **options: Any
    ) -> Any:
        return self._by_value(x, y, agg).plot.barh(**options)

    def line(
        self,
        x: str | None = None,
        y: str | Sequence[str] | None = None,
        agg: str = "mean",
        bins: int = 1000,
        **options: Any,
    ) -> Any:
        """A statistic of `y` in each of so many equal steps of `x`."""
        import numpy as np

        if x is None:
            raise ParameterError("A table has no row labels, so a line needs `x`.")
        (x,) = self._table._spelled([x])
        names, kinds = [name for name in self._numbers(y) if name != x], self._table._kinds(with_keys=True)
        table = self._binned(
            self._table, x, "_bin_", np.histogram_bin_edges(self._range(x), bins)
        ).with_params(groupby=["_bin_"])
        places = statistics.compute(table, {x: kinds[x]}, ["mean"])["mean"][x]
        values = statistics.compute(
            table, statistics.suited({name: kinds[name] for name in names}, [agg]), [agg]
        )[agg]
        return values.set_index(places).plot.line(**options)

    def scatter(self, x: str, y: str, bins: int = 200, **options: Any) -> Any:
        """A point for each cell of a grid that holds any rows, coloured by their number."""
        import numpy as np

        table, ax, centres = self._table, _axes(options), []
        for name, key in zip(names := self._numbers([x, y]), ("_x_", "_y_"), strict=True):
            edges = np.histogram_bin_edges(self._range(name), bins)
            table = self._binned(table, name, key, edges)
            centres.append((edges[:-1] + edges[1:]) / 2)
        counts = statistics.counts(table, ["_x_", "_y_"], raw=True)
        places = [centres[at][counts.index.get_level_values(at).astype(int)] for at in (0, 1)]
        points = ax.scatter(*places, **{"c": counts.to_numpy(), "s": 6} | options)
        ax.set(xlabel=names[0], ylabel=names[1])
        ax.figure.colorbar(points, ax=ax, label="Rows")
        return ax

    def box(self, y: str | Sequence[str] | None = None, **options: Any) -> Any:
        """Quartiles, with whiskers at the extremes."""
        shares: dict[str, statistics.Statistic] = {
            "whislo": 0.0,
            "q1": 0.25,
            "med": 0.5,
            "q3": 0.75,
            "whishi": 1.0,
        }
        names, ax = self._numbers(y), _axes(options)
        found = statistics.compute(self._table, dict.fromkeys(names, "number"), list(shares.values()))
        boxes = [
            {"label": self._labels.get(name, name)}
            | {part: found[share][name].iloc[0] for part, share in shares.items()}
            for name in names
        ]
        ax.bxp(boxes, showfliers=False, **options)
        return ax

    def _numbers(self, names: str | Sequence[str] | None) -> list[str]:
        if self._table._groups():
            raise ParameterError(
                "This chart does not go by group. Plot the result of agg(), which is a DataFrame."
            )
        kinds = self._table._kinds()
        chosen = self._table._spelled(listed(names)) or list(statistics.suited(kinds, ["sum"]))
        if odd := [name for name in chosen if kinds[name] not in NUMERIC]:
            raise ParameterError(f"'{odd[0]}' is not numeric. plot.bar() counts its values.")
        return chosen

    def _range(self, name: str) -> list[float]:
        table = self._table._filtered(_is_finite(name))._with_computed("_number_", _as_number(name), "number")
        found = statistics.compute(table, {"_number_": "number"}, ["min", "max"])
        return [end for frame in found.values() for end in frame["_number_"].dropna()]

    @staticmethod
    def _binned(table: Selection, name: str, key: str, edges: Any) -> Selection:
        offset, bins = operate("-", _as_number(name), number(float(edges[0]))), len(edges) - 1
        place = call("floorz", operate("*", offset, number(bins / float(edges[-1] - edges[0]))))
        return table._filtered(_is_finite(name))._with_computed(
            key, call("min", place, number(bins - 1)), "number"
        )

    def _by_value(self, x: str | None, y: str | Sequence[str] | None, agg: str) -> Any:
        kinds = self._table._kinds(with_keys=True)
        keys = self._table._spelled(listed(x)) or self._table._groups() or list(kinds)
        if (
            statistics.distinct(self._table.with_params(groupby=None), keys[:1], dropna=False).to_numpy()[
                0, 0
            ]
            > _MOST_BARS
            or len(keys) > 1
        ):
            raise ParameterError(
                f"Give one column `x` of up to {_MOST_BARS} values. plot.hist() and plot.line() take more."
            )
        if y is None:
            return statistics.counts(self._table, keys, raw=False).rename_axis(
                self._labels.get(keys[0], keys[0])
            )
        measured = statistics.suited({name: kinds[name] for name in self._table._spelled(listed(y))}, [agg])
        return statistics.compute(self._table.with_params(groupby=keys), measured, [agg])[agg]


def hist(
    table: Selection,
    /,
    column: str | Sequence[str] | None = None,
    bins: int = 10,
    figsize: Any = None,
    **options: Any,
) -> Any:
    """A histogram of each numeric column, in a grid of axes."""
    import matplotlib.pyplot as plt

    names = Charts(table)._numbers(column)
    across = min(len(names), 3)
    grid = plt.subplots(
        -(-len(names) // across), across, squeeze=False, figsize=figsize, layout="constrained"
    )[1]
    for at, ax in enumerate(grid.flat):
        ax.set_visible(at < len(names))
        if at < len(names):
            Charts(table).hist(names[at], bins, ax=ax, title=names[at], **options).get_legend().remove()
    return grid


def _axes(options: dict[str, Any]) -> Any:
    import matplotlib.pyplot as plt

    ax, size = options.pop("ax", None), options.pop("figsize", None)
    ax = ax or plt.subplots(figsize=size)[1]
    ax.set_title(options.pop("title", ax.get_title()))
    return ax


def _as_number(name: str) -> Node:
    return call("sum", call("typed", expression.name(name), expression.text("Float64")))


def _is_finite(name: str) -> Node:
    size, infinity = call("abs", _as_number(name)), expression.literal(float("inf"))[0]
    return Node("all", "", (operate(">=", size, number(0)), operate("<", size, infinity)))
