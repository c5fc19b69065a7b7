"""The limits that hold only once a runtime has shared the nodes out between the device and the CPU."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from capability.checks.judgement import Cause
from capability.checks.partitions import turns
from capability.graph.model import Node, Value
from capability.passes.view import View


def after_partitioning(found: dict[Cause, list[Node]], view: View) -> dict[Cause, list[Node]]:
    """Narrows each cause whose limit has `in-partition` to the nodes that it holds for."""
    late = {cause: cause.limit for cause in found if cause.limit and cause.limit.in_partition}
    if not late:
        return found
    settled = {cause: nodes for cause, nodes in found.items() if cause not in late}
    on_cpu = _falling_back(settled)
    groups: Iterable[list[Node]] = ()
    for limit in dict.fromkeys(limit for limit in late.values() if limit.in_partition in ("all", "alone")):
        causes = [cause for cause in late if late[cause] == limit]
        breaking = {node for cause in causes for node in found[cause]}
        groups = groups or _partitions(view, on_cpu)
        held = {
            node
            for group in groups
            if breaking.issuperset(group) and (limit.in_partition == "all" or len(group) == 1)
            for node in group
        }
        settled.update((cause, [node for node in found[cause] if node in held]) for cause in causes)
    if later := [cause for cause in late if cause.is_consequence]:
        when = turns(view, _falling_back(settled), in_order=True)
        first = min((turn for turn in when if not turn % 2), default=0)
        behind = (node for node, turn in zip(view.nodes, when, strict=True) if turn > first and not turn % 2)
        held = {original for node in behind for original in node.originals}
        settled.update((cause, [n for n in found[cause] if n.originals[0] in held]) for cause in later)
    on_cpu = _falling_back(settled)
    for cause in late.keys() - settled.keys():
        settled[cause] = [node for node in found[cause] if node not in on_cpu]
    return {cause: settled[cause] for cause in found if settled[cause] or cause not in late}


def end_of_partition(found: Mapping[Cause, list[Node]], view: View) -> Node | None:
    """On a device that gets one partition: the file's first node for which others had to leave it."""
    behind = {node for cause, nodes in found.items() if cause.is_consequence for node in nodes}
    if not behind:
        return None
    own = _falling_back(found) - behind
    waited_for: set[Node | None] = set(behind)
    for node in reversed(view.nodes):
        if node in waited_for:
            waited_for.update(own.intersection(view.producers.get(x) for x in node.inputs if x))
    return next((node.originals[0] for node in view.nodes if node in waited_for and node in own), None)


def _falling_back(found: Mapping[Cause, list[Node]]) -> set[Node]:
    return set[Node]().union(*(nodes for cause, nodes in found.items() if cause.effect == "fallback"))


def _partitions(view: View, on_cpu: set[Node]) -> Iterable[list[Node]]:
    """The device's, as ONNX Runtime forms them: each grows until all that is left waits for a node on the CPU
    that reads from it."""
    made: dict[Value | None, tuple[int, bool]] = {}
    groups: dict[int, list[Node]] = {}
    for node in view.nodes:
        on_device, wave, read = node not in on_cpu, 0, node.inputs
        for body in node.bodies:
            read += body.outputs
        for value in read:
            if value is not None and value in made:
                earlier, from_device = made[value]
                wave = max(wave, earlier + (from_device and not on_device))
        for value in node.outputs:
            made[value] = wave, on_device
        if on_device:
            groups.setdefault(wave, []).append(node)
    return groups.values()
