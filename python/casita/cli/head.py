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
    import pyarrow as pa

    with common.open_existing(args.root) as session:
        table = session.CASTable(**common.table_of(args))
        batches = pa.RecordBatchReader.from_stream(table)
        rows = batches.schema.empty_table()
        while len(rows) < args.rows and (batch := next(batches, None)) is not None:
            rows = pa.concat_tables([rows, pa.table(batch[: args.rows - len(rows)])])
        common.print_table(rows, args.json)
    return 0
