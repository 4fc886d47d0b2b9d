"""Load files as a global table, or append them to one.

It reads CSV, Parquet, Arrow, Excel, JSON, sas7bdat, SASHDAT and SAS transport files, and zip archives.
Examples:

  casita load sales.csv --partition region --replace
  casita load exports/ --name sales --option showFile=true
  casita load today.csv --name sales --append --merge --option badRows=rejects
  gunzip -c prices.gz | casita load - --name prices --where "price > 0"
"""

from __future__ import annotations

import argparse
import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import _core
from ..errors import ParameterError
from ..session import CAS
from ..uploads import Location
from . import common

_LAYOUT = ("partition", "order_by", "copies", "repeat", "compress")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="file", help="a path, folder, pattern or URL, or - for standard input")
    add("--name", help="the table's name (default: the file's)")
    add("--caslib", help="its caslib (default: CASUSER)")
    taken = parser.add_mutually_exclusive_group()
    taken.add_argument("--replace", action="store_true", help="swap out a table of that name, in one step")
    taken.add_argument("--append", action="store_true", help="add to a table of that name, if there is one")
    add("--merge", action="store_true", help="with --append, add new columns and leave absent ones missing")
    add("--where", metavar="EXPR", help="load only the rows that meet this WHERE expression")
    add("--vars", type=common.names, metavar="A,B", help="load only these columns")
    add("--partition", type=common.names, metavar="A,B", help="keep each value's rows together")
    add("--order-by", type=common.names, metavar="A,B", help="sort the rows of each partition")
    add("--copies", type=int, metavar="N", help="extra copies of each block (default: 1)")
    add("--repeat", action="store_true", help="keep the whole table on every worker")
    add("--compress", action="store_true", help="compress each block")
    common.add_options(parser, "one of loadTable's importOptions")
    add("--workers", type=int, metavar="N", help="the workers of a new root (default: 1)")
    common.add_root(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if not args.name and (args.files[1:] or args.files == ["-"]):
        raise ParameterError("Give the table a --name.")
    if args.merge and not args.append:
        raise ParameterError("--merge goes with --append.")
    with CAS(args.root, workers=args.workers) as session, _sources(args.files, session.root) as data:
        reading = {"importOptions": dict(args.option), "where": args.where, "vars": args.vars}
        name = args.name or _core.default_table_name(Path(args.files[0]).absolute().name)
        if args.append and session.table.tableExists(name=name, caslib=args.caslib)["exists"]:
            _append(session, name, data, reading, args)
        else:
            _load(session, data, reading, args)
    return 0


@contextlib.contextmanager
def _sources(files: list[str], scratch: Path) -> Iterator[Location | list[Location]]:
    """Standard input is copied first, since a load may have to start again."""
    with tempfile.TemporaryFile(dir=scratch) as copy:
        if "-" in files:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
        piped = Location(f"/proc/self/fd/{copy.fileno()}", "standard input")
        places = [piped if file == "-" else Location(file) for file in files]
        yield places if places[1:] else places[0]


def _load(session: CAS, data: object, reading: dict[str, Any], args: argparse.Namespace) -> None:
    layout = {key.replace("_", ""): vars(args)[key] for key in _LAYOUT}
    cas_out = {"name": args.name, "caslib": args.caslib, "promote": not args.replace, **layout}
    with common.suggesting_replace():
        loaded = session.upload(data, casOut=cas_out, **reading)
    common.print_warnings(loaded)
    rejects = [value for key, value in args.option if key.lower() == "badrows"]
    for table in (loaded.casTable, *(session.CASTable(name, args.caslib) for name in rejects)):
        common.publish(table, args.replace)
    common.print_made("Loaded", "into", loaded.casTable, args.json)


def _append(session: CAS, name: str, data: object, reading: dict[str, Any], args: argparse.Namespace) -> None:
    table = session.CASTable(name, args.caslib)
    appended = session.table.append(
        source=data, target=table, schema="merge" if args.merge else "same", **reading
    )
    common.print_warnings(appended)
    added, rows = appended["rowsAppended"], len(table)
    if args.json:
        common.print_json({"Name": name.upper(), "RowsAppended": added, "Rows": rows})
    else:
        print(f"Appended {added:,} rows to {name.upper()}, which now has {rows:,}.")
