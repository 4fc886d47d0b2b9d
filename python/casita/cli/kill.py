"""Stop a running action, as Ctrl-C would. Its session carries on."""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", help="the action's ID, from `casita ps`")
    common.add_root(parser)


def run(args: argparse.Namespace) -> int:
    with common.open_existing(args.root) as session:
        for line in session.retrieve("session.stopAction", id=args.id).messages:
            print(line.removeprefix("NOTE: "))
    return 0
