"""Which operator a torch call exports to. The facts are in `torch_calls.toml`."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import msgspec
import tomli

from lsp_server.lint.reading.facts import Exporter, TorchExport
from lsp_server.lint.reading.torch_version import DYNAMO_MIN_OPSET, installed_torch
from lsp_server.lint.reading.values import is_none


class CallEntry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    calls: tuple[str, ...] = ()
    syntax: str | None = None
    example: str = ""
    legacy: dict[int, str]
    dynamo: dict[int, str]
    fusable: bool = False
    advice: str = ""

    @property
    def names(self) -> list[str]:
        return [self.syntax] if self.syntax else [call.partition("(")[0] for call in self.calls]

    def operator(self, exporter: Exporter | None, opset: int | None) -> str | None:
        """None unless it is the same for every exporter and opset that is left open."""
        found: set[str] = set()
        for name, table in (("legacy", self.legacy), ("dynamo", self.dynamo)):
            if exporter not in (name, None):
                continue
            if opset is None:
                found.update(table.values())
            else:
                reached = max(opset, DYNAMO_MIN_OPSET) if name == "dynamo" else opset
                found.add(table.get(max((start for start in table if start <= reached), default=0), ""))
        return (found.pop() or None) if len(found) == 1 else None


@cache
def entries() -> dict[str, CallEntry]:
    data = tomli.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    table = msgspec.convert(data["entries"], list[CallEntry], str_keys=True)
    return {name: entry for entry in table for name in entry.names}


def effective_opset(export: TorchExport) -> int | None:
    if export.function == "torch.onnx.dynamo_export":
        return DYNAMO_MIN_OPSET
    left_to_torch = (
        is_none(export.call.get("opset_version")) and len(export.call.args) <= 3 and export.exporter
    )
    return installed_torch().default_opset if left_to_torch else export.opset


def short_name(name: str) -> str:
    """As people write it."""
    for prefix, usual in (("torch.nn.functional.", "F."), ("torch.nn.", "nn."), ("torch.Tensor.", "Tensor.")):
        if name.startswith(prefix):
            return usual + name.removeprefix(prefix)
    return name.replace("-", " ")
