"""What fills the cache, now and over time."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from ..units import bytes_text, unit_for
from . import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..session import CAS

_COLOURS = {
    "active": drawing.BLUE,
    "copy": drawing.SKY,
    "repeat": drawing.GREEN,
    "index": drawing.PURPLE,
    "version": drawing.ORANGE,
    "matrix": "#f0e442",
    "temp": drawing.RED,
    "retired": drawing.GREY,
}
_MOST_TABLES = _MOST_NAMED = 20


def cache_usage(session: CAS, ax: Axes | None = None) -> Axes:
    """The cache bytes of each table, for every session, by purpose. The smallest tables share a bar."""
    tables: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for row in session._call("cache.usage", {}, raise_errors=True).records("Usage"):
        tables[row["Caslib"], row["Name"], row["Scope"]][row["Purpose"]] += row["Bytes"]
    bars = [
        (_title(*table), tables[table]) for table in sorted(tables, key=lambda table: -tables[table].total())
    ]
    if len(bars) > _MOST_TABLES:
        bars, rest = bars[: _MOST_TABLES - 1], [held for _, held in bars[_MOST_TABLES - 1 :]]
        bars.append((f"{len(rest):,} other tables", sum(rest, Counter[str]())))
    ax = drawing.axes(ax, drawing.height_for(len(bars)))
    if not bars:
        return drawing.nothing(ax, "The cache is empty.")
    parts = {(purpose, colour): [held[purpose] for _, held in bars] for purpose, colour in _COLOURS.items()}
    drawing.stacked_bars(ax, [name for name, _ in bars], parts)
    totals = [held.total() for _, held in bars]
    for y, total in enumerate(totals):
        drawing.note_at(ax, total / unit_for(max(totals))[1], y, bytes_text(total))
    return drawing.finish(ax, f"The cache holds {bytes_text(sum(totals))}")


def _title(caslib: str, name: str, scope: str) -> str:
    if not name:
        return "temporary tables"
    return drawing.label(f"{caslib}.{name}") + (" (global)" if scope == "global" else "")


def cache_history(session: CAS, ax: Axes | None = None) -> Axes:
    """The cache before, at the peak of and after each of this session's actions that used it."""
    history = session._call("cache.history", {}, raise_errors=True).records("History")
    events = [
        event for event in history if not event["BytesBefore"] == event["BytesPeak"] == event["BytesAfter"]
    ]
    ax = drawing.axes(ax, 4.4)
    if not events:
        return drawing.nothing(ax, "No action of this session has changed the cache.")
    highest = max(event["BytesPeak"] for event in events)
    unit, scale = unit_for(highest)
    before, peak, after = (
        [event[f"Bytes{at}"] / scale for event in events] for at in ("Before", "Peak", "After")
    )
    places = range(1, len(events) + 1)
    # The level at rest steps in the middle of each action, whose peak stands behind it.
    xs = [place + offset for place in places for offset in (-0.5, 0, 0, 0.5)]
    levels = [level for old, new in zip(before, after, strict=True) for level in (old, old, new, new)]
    ax.fill_between(xs, levels, color=drawing.BLUE, linewidth=0, label="at rest", zorder=2)
    if len(events) <= _MOST_NAMED:
        ax.bar(places, peak, width=0.3, color=drawing.ORANGE, label="peak", zorder=1)
        names = [
            f"{event['Action'].partition('.')[2]} {drawing.label(event['Table'], 18)}" for event in events
        ]
        names = [
            name + ("" if event["Succeeded"] else " (failed)")
            for name, event in zip(names, events, strict=True)
        ]
        ax.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")
    else:
        ax.vlines(places, 0, peak, color=drawing.ORANGE, label="peak", zorder=1)
        ax.set_xlabel("actions that used the cache, in order")
    ax.set(ylabel=unit, xlim=(0.5, len(events) + 0.5), ylim=(0, 1.05 * max(peak)))
    return drawing.finish(ax, f"The cache peaked at {bytes_text(highest)}")
