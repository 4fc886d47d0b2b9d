"""Drop global tables."""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", nargs="+", metavar="table", help="a table's name")
    parser.add_argument("--caslib", help="their caslib (default: CASUSER)")
    parser.add_argument("--quiet", action="store_true", help="pass over one that does not exist")
    common.add_root(parser)


def run(args: argparse.Namespace) -> int:
    with common.open_existing(args.root) as session:
        if not args.quiet:
            # A mistyped name drops none of the others.
            for name in args.tables:
                session.table.tableInfo(name=name, caslib=args.caslib)
        for name in args.tables:
            dropped = session.table.dropTable(name=name, caslib=args.caslib, quiet=args.quiet)
            for line in dropped.messages:
                print(line.removeprefix("NOTE: "))
    return 0
