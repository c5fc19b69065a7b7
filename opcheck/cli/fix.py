"""`opcheck fix`"""

from __future__ import annotations

import argparse
import json
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from opcheck.cli.options import add_target_option


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE, such as batch=1, not {text!r}")
    return name, int(size)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX or TFLite file; it is never changed")
    add_target_option(parser)
    add("-o", "--output", metavar="OUT", help="the file to write (default: NAME.fixed.EXT)")
    add(
        "--opset",
        type=int,
        metavar="N",
        help="convert to this opset (default: the nearest that suits the targets)",
    )
    add(
        "--dim",
        action="append",
        type=_dimension,
        default=[],
        metavar="NAME=SIZE",
        help="give a dynamic dimension a size; may be repeated",
    )
    add("--only", action="append", metavar="FIX", help="use this fix and no others; may be repeated")
    add("--inputs", metavar="X.npz", help="compare the models on these inputs, and look for overflow in fp16")
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="allow outputs to differ by T relative plus T/10 absolute (default: 0.001)",
    )
    add("--unverified", action="store_true", help="write the model even if the original cannot be run")
    add("--strip-traces", action="store_true", help="remove the stack traces, which hold the author's paths")
    add("--dry-run", action="store_true", help="do everything but write the file")
    add("--format", choices=("text", "json"), default="text")


@contextmanager
def _terminating_like_an_interrupt() -> Iterator[None]:
    """So that `timeout` or a cancelled CI job leaves no working folder behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def run(args: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.text import Text

    from capability.fixes.display import render_text
    from capability.fixes.driver import Request, run_fix
    from capability.report.escaping import printable

    request = Request(
        targets=args.targets,
        output=args.output,
        opset=args.opset,
        dims=dict(args.dim),
        only=args.only,
        inputs=args.inputs,
        tolerance=args.tolerance,
        unverified=args.unverified,
        strip_traces=args.strip_traces,
        dry_run=args.dry_run,
    )
    errors = Console(stderr=True)
    errors.quiet = not errors.is_terminal
    with _terminating_like_an_interrupt(), errors.status("") as status:
        result = run_fix(args.model, request, progress=lambda step: status.update(Text(printable(step))))
    if args.format == "json":
        print(json.dumps(result.to_dict(), indent=2))
    else:
        Console().print(render_text(result), soft_wrap=True)
    return 0 if result.ok else 1
