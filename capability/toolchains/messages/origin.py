"""Where a message comes from, as far as the log shows, and the targets to judge a model on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from capability.errors import OpcheckError
from capability.targets.catalog import Catalog
from capability.targets.target import Target
from capability.toolchains.messages.signs import Log
from capability.toolchains.messages.table import Message, message_table


@dataclass(frozen=True)
class LogOrigin:
    toolchain: str | None = None
    """Its title, with the version if the log states it."""
    targets: tuple[str, ...] = ()
    """What the log shows, or the user chose among those that print the message. Never a guess."""
    candidates: tuple[Target, ...] = ()
    """To judge a model on, the likeliest first."""
    is_version_open: bool = False
    """Whether older versions of the candidates may be meant as well."""
    concerns_devices: bool = True
    """False where no device is involved yet, as in an export, or the fault is the caller's."""
    notes: tuple[str, ...] = ()


def origin_of(message: Message, log: Log, catalog: Catalog, chosen: Sequence[Target]) -> LogOrigin:
    """`chosen` are the user's targets."""
    owner = log.owner(message.toolchain)
    if owner is None:
        return LogOrigin()
    toolchain, version = message_table().toolchains[owner], log.version(owner)
    number = version and version.rpartition("-")[2]
    title = f"{toolchain.title} {number}" if version else toolchain.title
    is_own = owner == message.toolchain
    names = message.targets if is_own and message.targets is not None else toolchain.targets
    if not names:
        return LogOrigin(title, concerns_devices=not toolchain.exports and message.targets != ())

    # An embedded runtime's words do not say which of the toolchain's devices they were printed for.
    needs_sign = message.runtime_only if is_own else "other" in toolchain.devices
    shown = _shown(names, log.devices(owner), needs_sign)
    names = (shown,) if shown else names

    if stated := [target for name in names if version for target in _resolve(catalog, f"{name}@{version}")]:
        own = [target for target in stated if target.name in {each.name for each in chosen}]
        named = [shown] if shown else [target.name for target in own]
        return LogOrigin(title, tuple(f"{name}@{version}" for name in named), tuple(own or stated))
    notes: tuple[str, ...] = (f"opcheck has no data on version {number}",) if version else ()
    if own := [target for target in chosen if target.name in names]:
        notes += ("the target is your choice, which fits the log",)
        return LogOrigin(title, tuple(target.id for target in own), tuple(own), notes=notes)
    newest = tuple(_newest(catalog, name, message.versions) for name in names)
    return LogOrigin(title, (shown,) if shown else (), newest, is_version_open=True, notes=notes)


def _shown(names: Sequence[str], devices: set[str], needs_sign: bool) -> str | None:
    if len(names) == 1 and not needs_sign:
        return names[0]
    signed = [name for name in names if name in devices]
    return signed[0] if len(signed) == 1 and "other" not in devices else None


def older_versions(target: Target, message: Message, catalog: Catalog) -> list[Target]:
    """The newest first."""
    versions = _resolve(catalog, f"{target.name}@{message.versions}")
    return [each for each in reversed(versions) if each.id != target.id]


def _newest(catalog: Catalog, name: str, versions: str) -> Target:
    newest = catalog.get(name)
    if fnmatchcase(newest.version or "", versions):
        return newest
    return [newest, *_resolve(catalog, f"{name}@{versions}")][-1]


def _resolve(catalog: Catalog, query: str) -> list[Target]:
    try:
        return catalog.resolve([query])
    except OpcheckError:
        return []
