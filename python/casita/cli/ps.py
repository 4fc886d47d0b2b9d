"""List the actions that are running, in every session."""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_root(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with common.open_existing(args.root) as session:
        rows = session.retrieve("session.listActions").records("Actions")
    for row in [] if args.json else rows:
        row.update(PID=str(row["PID"]), Progress="" if row["Progress"] is None else f"{row['Progress']:.0%}")
    common.print_rows(rows, args.json, if_empty="No action is running.")
    return 0
