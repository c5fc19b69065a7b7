"""The options of a fix, as `opcheck fix` and `%opcheck fix` both take them."""

from __future__ import annotations

import argparse
import re
import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capability.errors import OpcheckError

if TYPE_CHECKING:
    from capability.fixes.request import Request


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE, such as batch=1, not {text!r}")
    return name, int(size)


def add_data_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    add = parser.add_argument
    add(
        "--inputs", metavar="DATA", help=f"an .npz or .npy file, or a folder of those or of images, {purpose}"
    )
    # Before Python 3.14, argparse takes `-1..1` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add(
        "--scaling",
        metavar="HOW",
        help="for images: 0..1, -1..1, 0..255, imagenet or MEAN/STD; add :bgr for BGR",
    )
    add_budget_option(parser)


def add_budget_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        action="append",
        metavar="LIMIT",
        help="ram=SIZE, flash=SIZE, tensor=SIZE or a board such as nano33ble; may be repeated",
    )


def _metric(given: object) -> Any:
    if not isinstance(given, str):
        return given
    path, _, name = given.rpartition(":")
    if not Path(path).is_file():
        raise OpcheckError(f"--metric takes FILE.py:FUNCTION, and {path or given} is no such file")
    if name not in (names := runpy.run_path(path)):
        raise OpcheckError(f"{path} has no function {name}")
    return names[name]


def add_fix_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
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
    add(
        "--allow",
        action="append",
        metavar="FIX",
        help="apply this fix too, though its effect depends on the data or it adds much work; repeatable",
    )
    add("--safe", action="store_true", help="do not take --only to mean --allow")
    add("--cut", action="store_true", help="leave what no fix mends to the CPU, in files of its own")
    add_data_options(parser, "to calibrate on, to compare the models on, and to find what goes wrong in fp16")
    add("--quantize", action="store_true", help="quantize even if no target or budget calls for it")
    add("--metric", metavar="FILE.py:FUNCTION", help="judge a quantized model by this function of yours")
    add("--min-snr", type=float, metavar="DB", help="the floor for a quantized model's outputs (default: 20)")
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="allow outputs to differ by T relative plus T/10 absolute (default: 0.001)",
    )
    add("--unverified", action="store_true", help="write the model even if the original cannot be run")
    add("--strip-traces", action="store_true", help="remove the file names and line numbers of the source")
    add("--dry-run", action="store_true", help="do everything but write the file")
    add(
        "--timeout",
        type=float,
        metavar="S",
        help="the seconds that one run of a model may take (default: 60 and up)",
    )
    add(
        "--max-memory", type=float, metavar="GIB", help="the memory that one run may take (default: 4 and up)"
    )


def request_from(args: argparse.Namespace) -> Request:
    from capability.fixes.request import Request

    return Request(
        targets=args.targets,
        output=args.output,
        opset=args.opset,
        dims=dict(args.dim),
        only=args.only,
        allow=args.allow,
        safe=args.safe,
        cut=args.cut,
        inputs=args.inputs,
        scaling=args.scaling,
        quantize=args.quantize,
        metric=_metric(args.metric),
        min_snr=args.min_snr,
        budget=args.budget,
        tolerance=args.tolerance,
        unverified=args.unverified,
        strip_traces=args.strip_traces,
        dry_run=args.dry_run,
        timeout=args.timeout,
        max_memory=args.max_memory,
    )
