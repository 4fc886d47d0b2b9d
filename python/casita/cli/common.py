"""The arguments and the output that commands share."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import _core
from ..errors import ConflictError, NotFoundError
from ..results import CASResults
from ..session import CAS
from ..table import CASTable

Row = dict[str, Any]

_CATALOG = "catalog.db"


def add_root(
    parser: argparse.ArgumentParser, default: str = "$CASITA_ROOT, else ~/.local/share/casita/root"
) -> None:
    parser.add_argument("--root", metavar="DIR", help=f"the server's directory (default: {default})")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="the table's name")
    parser.add_argument("--caslib", help="its caslib (default: CASUSER)")
    parser.add_argument("--where", metavar="EXPR", help="only the rows that meet this WHERE expression")
    parser.add_argument("--vars", type=names, metavar="A,B", help="only these columns")


def table_of(args: argparse.Namespace) -> dict[str, Any]:
    return {"name": args.table, "caslib": args.caslib, "where": args.where, "vars": args.vars}


def add_options(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--option",
        type=setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"{what}; may be repeated",
    )


def names(text: str) -> list[str]:
    """An argument of names with commas between them."""
    return [name.strip() for name in text.split(",") if name.strip()]


def setting(text: str) -> tuple[str, Any]:
    """A KEY=VALUE argument. A list or a dict is written as JSON; actions read other values from text."""
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"write KEY=VALUE, not '{text}'")
    try:
        return key, json.loads(value) if value.startswith(("[", "{")) else value
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"the value of {key} is not JSON: {error}") from None


def open_existing(root: str | None) -> CAS:
    """A session for a command that only looks, so that a mistyped root is not made."""
    if root is not None and not Path(root, _CATALOG).expanduser().exists():
        raise NotFoundError(f"There is no root at '{root}'. `casita load` makes one.")
    return CAS(root)


@contextlib.contextmanager
def suggesting_replace() -> Iterator[None]:
    try:
        yield
    except ConflictError as error:
        remedy = " On the command line, add --replace." if "replace=True" in str(error) else ""
        raise ConflictError(f"{error}{remedy}") from None


def publish(table: CASTable, replace: bool) -> None:
    """A session table would end with the command."""
    if table.tableExists()["exists"] == 1:
        table.promote(replace=replace)


def print_made(verb: str, where: str, table: CASTable, as_json: bool) -> None:
    rows, columns = table.shape
    if as_json:
        print_json({"Caslib": table.caslib, "Name": table.name, "Rows": rows, "Columns": columns})
    else:
        print(f"{verb} {table.name} {where} {table.caslib}: {rows:,} rows, {columns:,} columns.")


def print_table(rows: Any, as_json: bool) -> None:
    """Prints a table's values in full, where `print_rows` rounds figures."""
    import pyarrow as pa

    table = pa.table(_core.with_dates(pa.table(rows)))
    if as_json:
        print_json(table.to_pylist())
        return
    columns = [
        _aligned(_cell(name), values.to_pylist(), _value)
        for name, values in zip(table.column_names, table.columns, strict=True)
    ]
    _print_columns(columns)


def print_warnings(results: CASResults) -> None:
    for line in results.messages:
        if line.startswith("WARNING"):
            print(line, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(_without_nan(value), indent=2, default=str))


def print_rows(rows: Sequence[Row], as_json: bool = False, if_empty: str = "") -> None:
    """Prints aligned columns, with numbers on the right."""
    if as_json:
        print_json(rows)
    elif not rows:
        print(if_empty)
    else:
        _print_columns([_aligned(name, [row[name] for row in rows], _cell) for name in rows[0]])


def _print_columns(columns: list[list[str]]) -> None:
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def _aligned(name: str, values: list[Any], show: Callable[[Any], str]) -> list[str]:
    cells = [name, *map(show, values)]
    width = max(map(len, cells))
    is_text = any(isinstance(value, str | bool) for value in values)
    return [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]


def _value(value: Any) -> str:
    return _cell(str(value).removesuffix(".0") if isinstance(value, int | float) else value)


def _cell(value: Any) -> str:
    if _without_nan(value) is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{int(value):,}" if float(value).is_integer() else f"{value:,.2f}"
    # A name must not move the cursor or start a line.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
