"""What is known of logs: each vendor's `messages.toml`, and the files beside this one."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from capability.discovery import vendors
from capability.tomlfile import convert, parse_toml, read_text

#: A message counts only if the log has none of an earlier weight. A `vague` one does not say what is refused
#: or why, a `bare` one says only that something failed, and a `warning` stops nothing.
Weight = Literal["precise", "vague", "bare", "warning"]
WEIGHTS: tuple[Weight, ...] = ("precise", "vague", "bare", "warning")


class _Entry(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class ToolchainSigns(_Entry, frozen=True):
    title: str
    sign: str
    """A pattern that shows it, anywhere in the log."""
    targets: tuple[str, ...] = ()
    devices: dict[str, str] = {}
    """By target, a pattern that shows it. `other` is for devices that have no target."""
    versions: tuple[str, ...] = ()
    """Patterns whose two groups are the major and the minor version."""
    series: dict[str, str] = {}
    """The same, by the word that the versions of another series start with."""
    versions_of: str | None = None
    exports: bool = False
    embeds: tuple[str, ...] = ()
    """Toolchains whose messages are its own, in a log that has its sign."""


class Message(_Entry, frozen=True):
    pattern: str
    """Sees the log after `pasted.tidy`. A space also matches a line break. Its groups may be `op` (`ops`
    for a list), `node` (a node's name or its output's), `index`, `detail` (the toolchain's own reason), and
    any that `says` or `advice` uses."""
    says: str = ""
    """The cause in plain words. Only a heading may lack it."""
    rule: str | None = None
    """By default, what the reasons find in `detail`."""
    advice: str = ""
    weight: Weight = "precise"
    toolchain: str | None = None
    """Set from its source. None for words that many toolchains use."""
    targets: tuple[str, ...] | None = None
    """Those that print it, the likeliest first. By default, all of the toolchain's."""
    versions: str = "*"
    """A glob of the versions that print it."""
    generic: bool = False
    """Others print the same, so it needs the toolchain's sign, or the device's if it has `targets`."""
    runtime_only: bool = False
    """It says nothing of the device, even if there is only one target."""
    within: str | None = None
    """A pattern for the parts of the log in which to look."""
    heading: bool = False
    """It names the node for the toolchain's next messages."""
    once: bool = False
    """Its repeats are one cause, whatever their `detail`."""
    upstream: bool = False
    """The node may be sound, and its input spoiled by the node before."""
    lists_findings: bool = False
    """Where it names nothing, any of the model's findings may be the cause."""
    confirm: tuple[str, ...] = ()
    """A command that makes the device say more."""
    example: str | None = None
    """For the tests. A message that the recorded answers have needs none."""


class Reason(_Entry, frozen=True):
    pattern: str
    rule: str


class MessageTable(_Entry, frozen=True):
    toolchains: dict[str, ToolchainSigns]
    reasons: tuple[Reason, ...]
    messages: tuple[Message, ...]


class _Source(_Entry, frozen=True):
    cite: str
    messages: tuple[Message, ...]
    toolchain: str | None = None
    runtime_only: bool = False


class _File(_Entry, frozen=True):
    order: int = 0
    """Where two messages of one weight overlap, the lower wins. So a provider precedes its runtime."""
    toolchains: dict[str, ToolchainSigns] = {}
    sources: tuple[_Source, ...] = ()
    reasons: tuple[Reason, ...] = ()


@cache
def message_table() -> MessageTable:
    paths = [
        *(vendor.folder / "messages.toml" for vendor in vendors()),
        *sorted(Path(__file__).parent.glob("[!.]*.toml")),
    ]
    read = (convert(parse_toml(read_text(path), path), _File, path) for path in paths if path.is_file())
    files = sorted(read, key=lambda file: file.order)
    messages = [
        msgspec.structs.replace(
            message, toolchain=source.toolchain, runtime_only=source.runtime_only or message.runtime_only
        )
        for file in files
        for source in file.sources
        for message in source.messages
    ]
    return MessageTable(
        {name: toolchain for file in files for name, toolchain in file.toolchains.items()},
        tuple(reason for file in files for reason in file.reasons),
        tuple(sorted(messages, key=lambda message: WEIGHTS.index(message.weight))),
    )
