"""The traces that exporters leave of the code that made a node."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import onnx

TRACE_KEY = "pkg.torch.onnx.stack_trace"
SCOPES_KEY = "pkg.torch.onnx.name_scopes"

#: Stands for the folders that were left out of a path.
ELSEWHERE = "..."

_PYTHON_FRAME = re.compile(
    r'^ *File "(.+)", line (\d{1,9}), in (.+?)(?:, digest ([0-9a-f]{8}))?$(?:\n(?! *File ") +(.*))?',
    re.MULTILINE,
)
_CELL = re.compile(r"ipykernel_\d+[\\/]\d+\.py$|<?ipython-input-[\w-]+>?")
_TORCHSCRIPT_FRAME = re.compile(r"^(.+)\((\d{1,9})\): (\S+)$", re.MULTILINE)
_LIBRARY = re.compile(
    r"[\\/](site|dist)-packages[\\/]|[\\/]lib[\\/]python3\.\d+[\\/]|^<(?!ipython-input|stdin)"
    # torch gives the nodes that it adds itself a made-up frame.
    r"|^torch/fx/"
)
#: What runs a model, as opposed to a package that defines one.
_FRAMEWORK = re.compile(
    r"-packages[\\/](torch|tensorflow|wrapt|ipykernel|IPython|(tf_)?keras(?![\\/]src[\\/]applications))[\\/]"
    r"|[\\/]lib[\\/]python3\.\d+[\\/](?!(site|dist)-packages)|^<(?!ipython-input|stdin)"
)
_CODE = re.compile(r"""(?:[^#"']|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*+(?=#)""")


class Frame(NamedTuple):
    path: str
    line: int
    function: str
    text: str | None
    digest: str | None = None
    """Of the text, in a fixed model, which does not hold the text itself."""

    @property
    def knows_its_line(self) -> bool:
        return self.text is not None or self.digest is not None

    @property
    def cell(self) -> str | None:
        """For code in a notebook: the part of the path that names the cell."""
        found = _CELL.search(self.path)
        return found and found[0].replace("\\", "/")

    @property
    def is_frameworks(self) -> bool:
        return _FRAMEWORK.search(self.path) is not None

    def fits(self, line: str) -> bool:
        """Whether this is the line that was traced, as far as the frame can tell."""
        if self.text is not None:
            return code_of(line) == code_of(self.text)
        return self.digest is None or self.digest in (digest_of(line), digest_of(code_of(line)))


def is_cell(path: str) -> bool:
    return _CELL.search(path) is not None


def code_of(line: str) -> str:
    """Without its indentation and its comment, which change nothing."""
    code = _CODE.match(line) if "#" in line else None
    return (code[0] if code else line).strip()


def digest_of(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:8]


def trace_without_text(frames: Iterable[Frame]) -> str:
    """What `user_frames` reads back as these frames, but for their text."""
    return "\n".join(
        f'File "{frame.path}", line {frame.line}, in {frame.function}'
        + (f", digest {frame.digest}" if frame.digest else "")
        for frame in reversed(list(frames))
    )


@lru_cache(maxsize=4096)
def is_installed(path: str) -> bool:
    return _LIBRARY.search(path) is not None


def user_frames(trace: str | None) -> tuple[Frame, ...]:
    """The frames outside installed libraries, innermost first."""
    return tuple(frame for frame in all_frames(trace) if not is_installed(frame.path))


@lru_cache(maxsize=4096)
def all_frames(trace: str | None) -> tuple[Frame, ...]:
    """Innermost first."""
    if not trace:
        return ()
    frames = [
        Frame(path, int(line), function, text.strip() or None, digest or None)
        for path, line, function, digest, text in reversed(_PYTHON_FRAME.findall(trace))
    ] or [
        Frame(path, int(line), function, None) for path, line, function in _TORCHSCRIPT_FRAME.findall(trace)
    ]
    return tuple(frame for frame in frames if frame.line > 0)


def onnx_origin(node: onnx.NodeProto, outer: tuple[str | None, str | None]) -> tuple[str | None, str | None]:
    """A node's module and stack trace, or else those of the node that holds it."""
    scope = trace = None
    for entry in node.metadata_props[:]:
        if entry.key == TRACE_KEY:
            trace = str(entry.value)
        elif entry.key == SCOPES_KEY:
            # A Python list: each enclosing module's full name, and last the operation's.
            names = re.findall(r"'([^']*)'", str(entry.value))
            scope = names[-2] if len(names) > 1 else None
    name = str(node.name)
    if scope is None and name.startswith("/"):
        scope = _module_of(name.rpartition("/")[0])
    return scope or outer[0], trace or str(node.doc_string) or outer[1]


@lru_cache(maxsize=1024)
def _module_of(path: str) -> str:
    """`/features/features.0/conv` is `features.0.conv`: a container's child repeats the container's name."""
    parts: list[str] = []
    for part in filter(None, path.split("/")):
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return ".".join(parts)
