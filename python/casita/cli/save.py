"""Write a global table to a file.

The file's name chooses CSV, Parquet, Excel, JSON, SAS transport or a saved table. Examples:

  casita save sales sales.xlsx --where "qty > 0"
  casita save sales out/sales --partition-by year,region
  casita save dm dm.xpt --option version=8
"""

from __future__ import annotations

import argparse

from ..errors import ParameterError
from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_table(parser)
    parser.add_argument("file", help="a path")
    parser.add_argument("--replace", action="store_true", help="replace a file of that name")
    parser.add_argument(
        "--partition-by", type=common.names, metavar="A,B", help="write a Hive folder of Parquet files"
    )
    common.add_options(parser, "one of save's exportOptions")
    common.add_root(parser)


def run(args: argparse.Namespace) -> int:
    if args.file == "-":
        raise ParameterError("Name a file: standard output cannot be written whole or not at all.")
    options = dict(args.option) | {"partitionBy": args.partition_by}
    with common.open_existing(args.root) as session, common.suggesting_replace():
        table = common.table_of(args)
        saved = session.table.export(table=table, path=args.file, replace=args.replace, exportOptions=options)
        common.print_warnings(saved)
    print(f"Saved {args.table.upper()} as {args.file}.")
    return 0
