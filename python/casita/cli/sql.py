"""Run a FedSQL statement on the global tables.

A table that it creates is global. Examples:

  casita sql "select region, sum(qty) as qty from sales group by region"
  casita sql "create table big as select * from sales where qty > 100" --replace
  casita sql - --output report.xlsx < report.sql
"""

from __future__ import annotations

import argparse
import sys

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("statement", help="the statement, or - to read it from standard input")
    parser.add_argument("--output", metavar="FILE", help="write the rows to a file, as `casita save` does")
    parser.add_argument("--replace", action="store_true", help="replace a table or a file that has the name")
    common.add_root(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    statement = sys.stdin.read() if args.statement == "-" else args.statement
    with common.open_existing(args.root) as session, common.suggesting_replace():
        results = session.retrieve("fedSql.execDirect", query=statement, casOut={} if args.output else None)
        common.print_warnings(results)
        if "Result Set" in results:
            common.print_table(results.raw["Result Set"].rows, args.json)
        elif "casTable" in results and args.output:
            common.print_warnings(results.casTable.export(path=args.output, replace=args.replace))
        elif "casTable" in results:
            common.publish(results.casTable, args.replace)
            common.print_made("Created", "in", results.casTable, args.json)
        elif "rowsInserted" in results and args.json:
            common.print_json(dict(results))
        elif "rowsInserted" in results:
            print(results.messages[-1].removeprefix("NOTE: "))
    return 0
