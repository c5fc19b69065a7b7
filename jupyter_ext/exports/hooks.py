"""Watches exporters and file writes. A hook only takes note; nothing is analysed until the cell ends."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

SUFFIXES = (".onnx", ".tflite")

#: A loop may export a hundred large models, and only the last few are ever shown.
_KEPT_IN_MEMORY = 4


@dataclass
class Notes:
    """What happened during one cell."""

    files: dict[Path, None] = field(default_factory=dict)
    """In the order that they were last written."""
    in_memory: deque[object] = field(default_factory=lambda: deque(maxlen=_KEPT_IN_MEMORY))
    in_memory_count: int = 0
    ran_exporter: bool = False
    saved: dict[Path, int] = field(default_factory=dict)
    """The `id` of the ONNXProgram that a file was saved from."""
    failure: BaseException | None = None

    def wrote(self, destination: object) -> Path | None:
        if not isinstance(destination, str | bytes | os.PathLike):
            return None
        path = Path(os.fsdecode(destination)).absolute()
        self.files.pop(path, None)
        self.files[path] = None
        return path

    def made(self, model: object) -> None:
        self.in_memory.append(model)
        self.in_memory_count += 1


Noter = Callable[[Notes, Any, tuple[Any, ...], dict[str, Any], Any], None]


def _note_export(
    notes: Notes, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> None:
    destination: Any = args[2] if len(args) > 2 else kwargs.get("f")
    if notes.wrote(destination) or notes.wrote(getattr(destination, "name", None)):
        return
    if hasattr(destination, "getvalue") and result is None:
        notes.made(destination.getvalue())
    elif result is not None:
        notes.made(result)


def _note_save(
    notes: Notes, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> None:
    if path := notes.wrote(args[0] if args else kwargs.get("destination")):
        notes.saved[path] = id(instance)


def _note_conversion(
    notes: Notes, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> None:
    if isinstance(result, bytes | bytearray):
        notes.made(result)


def _converters(module: ModuleType) -> Iterator[tuple[object, str, Noter]]:
    for member in list(vars(module).values()):
        if isinstance(member, type) and member.__module__ == module.__name__ and "convert" in vars(member):
            yield member, "convert", _note_conversion


#: torch's inner functions are wrapped, since `from torch.onnx import export` may have come first.
_SITES: dict[str, Callable[[ModuleType], Any]] = {
    "torch.onnx._internal.exporter._compat": lambda module: [(module, "export_compat", _note_export)],
    "torch.onnx._internal.torchscript_exporter.utils": lambda module: [(module, "export", _note_export)],
    "torch.onnx.utils": lambda module: [(module, "export", _note_export)],
    "torch.onnx._internal.exporter._onnx_program": lambda module: [(module.ONNXProgram, "save", _note_save)],
    "tensorflow.lite.python.lite": _converters,
}


class Hooks:
    """One for the process, as are the modules that it patches."""

    def __init__(self) -> None:
        self.notes: Notes | None = None
        """None while the hooks are off."""
        self._patched: dict[tuple[object, str], tuple[object, object]] = {}
        self._registered = False
        self._depth = 0

    def install(self) -> None:
        self.notes = self.notes or Notes()
        if not self._registered:
            # Neither kind of hook can be removed, so both do nothing while `notes` is None.
            self._registered = True
            sys.addaudithook(self._audit)
            for name in _SITES:
                wrapt.register_post_import_hook(self._patch, name)
        for name in _SITES:
            if module := sys.modules.get(name):
                self._patch(module)

    def remove(self) -> None:
        self.notes = None
        for (owner, name), (original, wrapper) in list(self._patched.items()):
            # If something else has wrapped ours since, ours stays under it and passes calls through.
            if vars(owner).get(name) is wrapper:
                setattr(owner, name, original)
                del self._patched[owner, name]

    def take(self) -> Notes:
        notes, self.notes = self.notes or Notes(), self.notes and Notes()
        return notes

    def _patch(self, module: ModuleType) -> None:
        if self.notes is None:
            return
        # This runs inside the user's import, which a release with other internals must not break.
        with suppress(Exception):
            for owner, name, noter in _SITES[module.__name__](module):
                original = vars(owner)[name]
                if (owner, name) not in self._patched and not isinstance(original, wrapt.FunctionWrapper):
                    wrapper = wrapt.FunctionWrapper(original, partial(self._call, noter))
                    self._patched[owner, name] = original, wrapper
                    setattr(owner, name, wrapper)

    def _call(
        self, noter: Noter, wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        __tracebackhide__ = True
        self._depth += 1
        try:
            result = wrapped(*args, **kwargs)
        except Exception as error:
            if self.notes:
                self.notes.failure = error
            raise
        finally:
            self._depth -= 1
        if self.notes and (not self._depth or noter is _note_save):
            self.notes.ran_exporter |= noter is not _note_save
            with suppress(Exception):
                noter(self.notes, instance, args, kwargs, result)
        return result

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and self.notes:
            # An exception here would abort the user's `open`.
            with suppress(Exception):
                if args[2] & (os.O_WRONLY | os.O_RDWR) and os.fsdecode(args[0]).lower().endswith(SUFFIXES):
                    self.notes.wrote(args[0])


HOOKS = Hooks()
