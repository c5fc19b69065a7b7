"""Options that several commands share."""

import argparse


def add_target_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-t",
        "--target",
        action="append",
        dest="targets",
        metavar="TARGET",
        help="a name, alias or glob from `opcheck targets`; may be repeated",
    )
