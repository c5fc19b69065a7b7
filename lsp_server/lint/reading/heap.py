"""The state of all objects, with the means to try both sides of a branch and keep what they agree on."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from lsp_server.lint.reading.values import (
    ITEMS,
    MAYBE,
    OPEN,
    UNKNOWN,
    CodeCall,
    CodeValue,
    Const,
    Items,
    Name,
    Object,
    join,
    reachable,
)

#: The base of transformers' models, which is too large to read.
PRETRAINED = "transformers.PreTrainedModel"
_MODULE_BASES = (
    "torch.nn.",
    "torch.jit.ScriptModule",
    PRETRAINED,
    "pytorch_lightning.LightningModule",
    "lightning.LightningModule",
    "lightning.pytorch.LightningModule",
)
#: None stands for a slot that is not set.
Changes = dict[tuple[Object, Hashable], CodeValue | None]


class Heap:
    def __init__(self) -> None:
        self._births = 0
        self._journals: list[tuple[int, Changes]] = []
        self.classes: list[Object] = []
        self.clobbered: set[str] = set()
        """Attributes that were assigned on an object that is not known, and so perhaps on any."""

    def new(self, kind: str, call: CodeCall | None = None, parents: tuple[CodeValue, ...] = ()) -> Object:
        self._births += 1
        return Object(kind, self._births, {}, {}, call, parents)

    def new_class(self, bases: tuple[CodeValue, ...]) -> Object:
        made = self.new("class", parents=bases)
        self.classes.append(made)
        lineage = [
            item for base in bases for item in (base, *(base.inherited if isinstance(base, Object) else ()))
        ]
        # A base that several classes share comes after all of them.
        made.inherited = tuple({id(item): item for item in reversed(lineage)}.values())[::-1]
        made.is_module = any(
            isinstance(item, Name) and item.dotted.startswith(_MODULE_BASES) for item in lineage
        )
        return made

    def new_list(self, items: Items) -> Object:
        made = self.new("list")
        made.slots[ITEMS] = items
        return made

    def write(self, owner: Object, key: Hashable, value: CodeValue | None) -> None:
        # An object made inside a branch has no earlier state to go back to.
        if self._journals and owner.birth <= self._journals[-1][0]:
            self._journals[-1][1].setdefault((owner, key), owner.slots.get(key))
        if value is None:
            owner.slots.pop(key, None)
        else:
            owner.slots[key] = value

    def begin(self) -> None:
        self._journals.append((self._births, {}))

    def undo(self) -> Changes:
        """Takes back the writes since `begin`, and gives them."""
        _, journal = self._journals.pop()
        changes = {(owner, key): owner.slots.get(key) for owner, key in journal}
        for (owner, key), old in journal.items():
            if old is None:
                owner.slots.pop(key, None)
            else:
                owner.slots[key] = old
        return changes

    @contextmanager
    def outside_branches(self) -> Iterator[None]:
        """For what happened before any branch, and is only read now."""
        journals, self._journals = self._journals, []
        try:
            yield
        finally:
            self._journals = journals

    def unwind(self, depth: int) -> None:
        """Takes back every branch but the outermost `depth`."""
        while len(self._journals) > depth:
            self.undo()

    def merge(self, branches: Sequence[Changes], *, likely: bool = False) -> None:
        for owner, key in dict.fromkeys(slot for changes in branches for slot in changes):
            values = [changes.get((owner, key), owner.slots.get(key)) for changes in branches]
            present = [value for value in values if value is not None]
            merged = present[0] if present else None
            for value in present[1:]:
                merged = join(merged or UNKNOWN, value, likely=likely)
            # Code that reads a name has taken a path that binds it.
            if present and len(present) < len(values) and owner.kind != "scope":
                merged = MAYBE
            self.write(owner, key, merged)

    def escape(self, value: CodeValue) -> None:
        """Forgets what code that is not followed could change in a value."""
        for owner in list(reachable(value)):
            if owner.is_settings or (owner.is_open and owner.kind == "instance"):
                continue
            is_layer = owner.kind == "instance" or owner.is_module
            for key, held in list(owner.slots.items()):
                if key == ITEMS and isinstance(held, Items):
                    if not is_layer:
                        self.write(owner, key, Items(held.values, complete=False))
                # A helper is likely to flip a model's switches, but not to take its layers away.
                elif not is_layer or (isinstance(held, Const) and isinstance(held.value, bool)):
                    self.write(owner, key, MAYBE)
            self.write(owner, OPEN, UNKNOWN)


def frozen_copy(value: CodeValue, depth: int = 3) -> CodeValue:
    """A copy of a list or a dictionary that later statements do not change."""
    if not (isinstance(value, Object) and value.kind in ("list", "dict") and depth):
        return value
    slots = {key: frozen_copy(held, depth - 1) for key, held in value.slots.items()}
    return Object(value.kind, value.birth, slots, dict(value.places))
