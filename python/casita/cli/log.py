"""Show who changed which global table, and when. The root keeps the latest 10,000 changes."""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", nargs="?", help="only the changes to the table of this name, without its caslib"
    )
    parser.add_argument("--caslib", help="only the changes in this caslib")
    common.add_root(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with common.open_existing(args.root) as session:
        rows = session.table.changeLog(name=args.table, caslib=args.caslib).records("ChangeLog")
    for row in [] if args.json else rows:
        row.update(Time=f"{row['Time'].astimezone():%Y-%m-%d %H:%M:%S}", PID=str(row["PID"] or ""))
    hint = " Give a caslib with --caslib." if "." in (args.table or "") else ""
    common.print_rows(rows, args.json, if_empty=f"No change is recorded.{hint}")
    return 0
