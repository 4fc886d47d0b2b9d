"""Show a global table's first rows."""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_table(parser)
    parser.add_argument("-n", "--rows", type=int, default=10, metavar="N", help="how many (default: 10)")
    common.add_root(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with common.open_existing(args.root) as session:
        fetched = session.table.fetch(table=common.table_of(args), to=args.rows, index=False)
        common.print_table(fetched.raw["Fetch"].rows, args.json)
    return 0
