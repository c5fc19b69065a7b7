"""Rules on vendors' compilers, called from `!` lines, `subprocess` or `os.system`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsp_server.lint.edits import remedy
from lsp_server.lint.problems import Edit, Problem
from lsp_server.lint.reading.facts import Command
from lsp_server.lint.reading.values import GAP
from lsp_server.lint.rules.registry import Context, rule

#: What `ncc-tflite` calls the accelerator of each target.
_ARCHITECTURES = {"mediatek-np6": "mdla3.0", "mediatek-np8": "mdla5.3"}
_WRAPPERS = ("sudo", "time", "env", "adb", "shell")


def _calls(context: Context, program: str) -> Iterator[tuple[Command, tuple[str, ...]]]:
    """Each command that runs a program, with its arguments."""
    for command in context.facts.commands:
        words = command.words
        while words and (words[0] in _WRAPPERS or re.match(r"\w+=", words[0])):
            words = words[1:]
        if words and re.split(r"[/\\]", words[0])[-1] == program:
            yield command, words[1:]


@rule
def wrong_arch(context: Context) -> Iterator[Problem]:
    """`ncc-tflite` compiles for another MDLA than that of any chosen MediaTek target.

    A `.dla` is built for one architecture: `mdla3.0` on Genio 510 and 700, `mdla5.3` on Genio 520 and 720. A
    build for the newer one typically does not run on the older.
    """
    chosen = {
        _ARCHITECTURES[target.name]: target for target in context.targets if target.name in _ARCHITECTURES
    }
    for command, arguments in _calls(context, "ncc-tflite") if chosen else ():
        option = re.search(r"(?:^| )--?arch[ =](\S+)", " ".join(arguments))
        given = re.findall(r"mdla[\d.]+", option[1]) if option and GAP not in option[1] else []
        if given and not chosen.keys() & given:
            wanted, target = next(iter(chosen.items()))
            written = command.place.search(re.escape(given[0]))
            yield Problem(
                severity="warning",
                target=target.id,
                message=f"ncc-tflite compiles for {given[0]}, but {target.id} has {wanted}",
                place=written or command.place,
                call=command.place,
                remedies=(remedy(f"change it to {wanted}", Edit(written, wanted) if written else None),),
            )


def _add_fp16_flag(command: Command) -> Edit | None:
    if listed := command.place.search(r"""qaic-exec["'](?=\s*,)"""):
        quote = listed.text[-1]
        return Edit(listed, f"{listed.text}, {quote}-convert-to-fp16{quote}")
    inline = command.place.search(r"qaic-exec(?= )")
    return Edit(inline, "qaic-exec -convert-to-fp16") if inline else None


@rule
def missing_fp16_flag(context: Context) -> Iterator[Problem]:
    """`qaic-exec` compiles a model without `-convert-to-fp16`.

    This is advice: a float32 model then runs in float32, which is slow on the Cloud AI 100. A command that
    quantizes, or whose options are not all known, is not reported.
    """
    for command, arguments in _calls(context, "qaic-exec"):
        options = [word.lstrip("-").partition("=")[0] for word in arguments if word.startswith(("-", GAP))]
        other_precision = any(
            re.search(rf"fp16|quantiz|profile|precision|{GAP}", option) for option in options
        )
        if {"m", "model"} & {*options} and not other_precision:
            yield Problem(
                severity="info",
                message="qaic-exec is called without -convert-to-fp16",
                why="a float32 model then runs in float32, which is slow on the Cloud AI 100",
                place=command.place.search("qaic-exec") or command.place,
                call=command.place,
                remedies=(remedy("add -convert-to-fp16", _add_fp16_flag(command)),),
            )
