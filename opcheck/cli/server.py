"""`opcheck server`."""

from __future__ import annotations

import argparse
import os
import shlex

from capability.errors import OpcheckError
from opcheck import __version__


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with",
        dest="other",
        metavar="COMMAND",
        help="also run this language server, and answer for both, as in --with 'pyright-langserver --stdio'",
    )
    # Some clients add it to every server's command.
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.other is None:
        from lsp_server.server import serve

        serve(__version__)
        return 0

    from lsp_server.proxy import serve_with

    try:
        # On Windows, a backslash is part of a path.
        command = shlex.split(args.other.replace("\\", "\\\\") if os.name == "nt" else args.other)
    except ValueError as error:
        raise OpcheckError(f"--with: {str(error).lower()}") from None
    if not command:
        raise OpcheckError("--with: the command is empty")
    return serve_with(command)
