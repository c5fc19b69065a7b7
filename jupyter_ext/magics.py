"""`%opcheck` and `%%opcheck`."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, needs_local_scope, no_var_expand
from IPython.utils.text import DollarFormatter

from capability.errors import OpcheckError
from capability.report.escaping import printable
from jupyter_ext.completion import complete_magic
from jupyter_ext.exports.hooks import unwatched
from jupyter_ext.given import Given
from jupyter_ext.session import Session
from opcheck.arguments import add_data_options, add_fix_options, request_from

_IN_THE_SHELL = frozenset("accept diff doctor import-target install op run server targets verify".split())


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, *positionals: str, targets: bool = True) -> None:
        super().__init__(prog, add_help=False, allow_abbrev=False)
        for name in positionals:
            self.add_argument(name, nargs="?", metavar=name.upper())
        if targets:
            self.add_argument("-t", "--target", action="append", dest="targets", metavar="TARGET")

    def error(self, message: str) -> NoReturn:
        raise OpcheckError(f"{message}; see %opcheck?")


class CellFailed(Exception):
    """Stops "Run All" after a `%%opcheck` cell whose own traceback has been shown."""

    def _render_traceback_(self) -> list[str]:
        return []


@magics_class
class OpcheckMagics(Magics):
    shell: Any

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.session = Session(shell, self._value)
        self._locals: dict[str, Any] = {}

    def start(self) -> None:
        self.session.open()
        self.shell.Completer.custom_matchers.append(complete_magic)
        self.shell.input_transformers_cleanup.append(_as_plain_code)

    def stop(self) -> None:
        self.session.close()
        self.shell.Completer.custom_matchers.remove(complete_magic)
        self.shell.input_transformers_cleanup.remove(_as_plain_code)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def opcheck(self, line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None) -> object:
        """Shows which devices will run a model, which line is to blame, and what fixes it.

        %opcheck [MODEL] [-t TARGET]... [--opset N] [--dim NAME=SIZE]... [--budget LIMIT]... [--inputs DATA]
            MODEL is a path or a variable; by default, the latest export. `r = %opcheck ...` gives the report.
            --opset and --dim show a preview.
        %opcheck fix [MODEL] [-t TARGET]... [-o OUT] [--opset N] [--dim NAME=SIZE]... [--only FIX]...
            Writes a repaired copy. It takes the options of `opcheck fix`; --inputs, --scaling and --metric
            may name variables.
        %opcheck explain RULE
        %opcheck explain --log LOG [MODEL] [-t TARGET]
            LOG is a file, or a variable that holds a toolchain's output or its exception.
        %opcheck on | off
            Whether a panel follows every export.
        %%opcheck [-t TARGET]...
            Lints this cell, runs it, and checks what it exported.

        `!opcheck targets` lists the targets, and Tab completes them.
        """
        if cell is not None:
            self.begin_cell(line, cell)
            self._run_nested(cell)
            return None
        with self._in_scope(local_ns or {}):
            result = self._run_line(_split(line))
        # As a cell's last line, the result would be shown a second time.
        last = re.fullmatch(r"\s*%?opcheck(.*)", self.session.cell.text.rstrip().rpartition("\n")[2])
        return None if last and last[1].strip() == line.strip() else result

    @contextmanager
    def _in_scope(self, variables: dict[str, Any]) -> Iterator[None]:
        self._locals = variables
        try:
            yield
        except OpcheckError as error:
            raise UsageError(printable(str(error))) from None
        finally:
            self._locals = {}

    @property
    def _variables(self) -> Mapping[str, Any]:
        return ChainMap(self._locals, self.shell.user_ns)

    def _run_line(self, words: list[str]) -> object:
        command = words[0] if words else ""
        is_a_model = self._variable(command) is not None or Path(command).is_file()
        if command in _IN_THE_SHELL and not is_a_model:
            raise OpcheckError(f"{command} is for the command line; run `!opcheck {shlex.join(words)}`")
        if command in ("on", "off"):
            _Parser("%opcheck", targets=False).parse_args(words[1:])
            self.session.watch(command == "on")
            return None
        if command == "fix":
            return self._fix(words[1:])
        if command == "explain":
            self._explain(words[1:])
            return None
        parser = _Parser("%opcheck", "model")
        add_data_options(parser, "")
        parser.add_argument("--opset", type=int)
        parser.add_argument("--dim", action="append", default=[])
        is_command = command == "check" and not (is_a_model and (words[1:] or ["-"])[0].startswith("-"))
        args = parser.parse_args(words[is_command:])
        budget = [*map(self._expand, args.budget or ())]
        given = Given(self._value(args.inputs), self._value(args.scaling), budget)
        sizes = dict(self._expand(each).rpartition("=")[::2] for each in args.dim)
        if "" in sizes:
            raise OpcheckError("--dim takes NAME=SIZE, such as batch=1")
        from jupyter_ext.panel.state import Choices

        return self.session.check(
            self._model(args.model), self._targets(args), given, Choices(opset=args.opset, sizes=sizes)
        )

    def _value(self, word: str | None) -> Any:
        """What a variable holds, or else the word."""
        return None if word is None else self._model(word)

    def _expand(self, word: str) -> str:
        """As IPython does: what cannot be evaluated stays as it is."""
        with suppress(Exception):
            return str(DollarFormatter().vformat(word, (), dict(self._variables)))
        return word

    def _targets(self, args: argparse.Namespace) -> list[str] | None:
        names: list[str] = []
        for word in args.targets or ():
            value = self._variable(word) if word.startswith(("$", "{")) else None
            names += map(str, value) if isinstance(value, list | tuple | set) else [self._expand(word)]
        return names or None

    def _variable(self, word: str) -> object:
        """What a bare name, `$name` or `{name}` holds, unless a file has that name."""
        name = re.fullmatch(r"\$?(\w+)|\{(\w+)\}", word)
        return self._variables.get(name[1] or name[2]) if name and not Path(word).is_file() else None

    def _model(self, word: str | None) -> object:
        if word is None:
            return self.session.latest_export()
        value = self._variable(word)
        if value is None and re.fullmatch(r"\$\w+", word) and not Path(word).is_file():
            raise OpcheckError(f"no variable is called {word[1:]}")
        return self._expand(word) if value is None else value

    def _fix(self, words: list[str]) -> object:
        from IPython.display import display

        from capability.fixes.progress_bar import progress_bar
        from capability.fixing import run_fix
        from capability.graph.reader import source_of
        from capability.graph.sniff import sniff
        from capability.report.locations import shown_path
        from jupyter_ext.cells import CellLocator

        parser = _Parser("%opcheck fix", "model")
        add_fix_options(parser)
        whole = [
            bool(re.fullmatch(r"\$\w+|\{\w+\}", word)) and not isinstance(self._variable(word), int)
            for word in words
        ]
        args = parser.parse_args(
            [word if kept else self._expand(word) for word, kept in zip(words, whole, strict=True)]
        )
        model, args.targets = self._model(args.model), self._targets(args)
        args.output = args.output and self._expand(args.output)
        args.inputs, args.scaling, args.metric = map(self._value, (args.inputs, args.scaling, args.metric))
        if not args.targets and self.session.picked:
            source = source_of(model)
            if source.path is None or source.path.is_file():
                args.targets = self.session.picked.get(sniff(source))
        with progress_bar() as progress, unwatched():
            result = run_fix(
                shown_path(model) if isinstance(model, Path) else model,
                request_from(args),
                progress=progress,
                locator=partial(CellLocator, self.shell),
            )
        display(result)
        for path in filter(None, (*(part.path for part in result.parts), result.output)):
            self.session.wrote_fix(Path(path).absolute())
        return result

    def _explain(self, words: list[str]) -> None:
        parser = _Parser("%opcheck explain", "subject")
        parser.add_argument("--log")
        args = parser.parse_args(words)
        if args.log is None:
            from lsp_server.lint.reference import explain_rule

            print(explain_rule(args.subject))
            return
        from capability.toolchains.messages.explanation import explain_log
        from capability.toolchains.messages.text import render_explanation

        model = self._model(args.subject) if args.subject else None
        print(render_explanation(explain_log(self._log(args.log), model, targets=self._targets(args))))

    def _log(self, word: str) -> str:
        from capability.toolchains.messages.explanation import read_log

        value = self._variable(word)
        if isinstance(value, list):
            return "\n".join(map(str, value))
        if value is not None and not isinstance(value, Path) and not os.path.isfile(str(value)):  # noqa: PTH113
            return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        path = Path(self._expand(word) if value is None else str(value)).expanduser()
        try:
            with path.open("rb") as stream:
                return read_log(stream)
        except OSError as error:
            raise OpcheckError(f"{path}: {error.strerror}") from None

    def begin_cell(self, line: str, cell: str) -> None:
        """Lints the rest of a `%%opcheck` cell, and has its exports watched."""
        with self._in_scope({}):
            targets = self._targets(_Parser("%%opcheck").parse_args(_split(line)))
            self._lint(cell, targets)
        self.session.watch_cell(targets)

    def _lint(self, cell: str, targets: list[str] | None) -> None:
        from lsp_server.lint.files import check_cell

        session = self.session
        picked = [name for names in session.picked.values() for name in names]
        # The blank line stands for `%%opcheck`, so that line numbers are the cell's.
        report = check_cell("\n" + cell, earlier=session.earlier_cells(), targets=targets or picked)
        if report.findings:
            session.print_report(report)

    def _run_nested(self, cell: str) -> None:
        """For a body that is another cell magic's."""
        result = self.shell.run_cell(cell)
        if error := result.error_before_exec or result.error_in_exec:
            raise CellFailed(repr(error)) from error


def _as_plain_code(lines: list[str]) -> list[str]:
    """Makes a call of a `%%opcheck` line, so that its body is an ordinary cell, which may `await`."""
    found = re.fullmatch(r"%%opcheck(\s.*)?", lines[0].rstrip()) if lines else None
    body = "".join(lines[1:])
    if found is None or not body.strip() or body.lstrip().startswith("%%"):
        return lines
    call = (
        f"get_ipython().magics_manager.registry['OpcheckMagics'].begin_cell({found[1] or ''!r}, {body!r})\n"
    )
    return [call, *lines[1:]]


def _split(line: str) -> list[str]:
    # A comment starts at a word that begins with #, outside quotes.
    code = re.match(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?!\s#).)*""", f" {line}")
    lexer = shlex.shlex(code[0] if code else line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise OpcheckError(str(error).lower()) from None
