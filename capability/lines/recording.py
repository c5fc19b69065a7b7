"""Turns what the hooks saw of exporters into a record of one model's lines."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

from capability.graph.dims import Dim
from capability.graph.frames import Frame
from capability.graph.model import Graph, Node, fits
from capability.lines import Provenance, inherit, keras, records, torchscript
from capability.lines.sightings import Sighting

#: A file that no exporter wrote itself, such as a simplified copy, is taken to come from the export that
#: explains at least this share of its nodes.
_LEAST_SHARE = 0.5


def _match(graph: Graph, sighting: Sighting) -> dict[Node, Provenance]:
    return keras.match(graph, sighting) if sighting.layers else torchscript.match(graph, sighting)


def _makers(graph: Graph, sightings: Sequence[Sighting]) -> list[Sighting]:
    """The exports that are known to have made this very file."""
    digests = {each.digest for each in sightings} - {None}
    digest = hashlib.sha256(graph.source.read()).hexdigest() if digests else ""
    path = str(graph.source.path)
    return [each for each in sightings if each.digest == digest] or [x for x in sightings if x.path == path]


def carry(original: Graph, rewritten: Graph) -> None:
    """What was seen of an export holds for a model that is made from it."""
    _keep_lines(rewritten, inherit(original, rewritten))
    if sizes := records.load_sizes(original):
        with suppress(OSError):
            records.save_sizes(rewritten, sizes)


def _keep_lines(graph: Graph, found: Mapping[Node, Provenance]) -> None:
    """An unwritable cache is no error."""
    if found:
        positions = {source: at for at, source in enumerate(dict.fromkeys(found.values()))}
        nodes = [positions[found[node]] if node in found else None for node in graph.nodes]
        sources = [(list(source.frames), source.scope) for source in positions]
        with suppress(OSError, UnicodeError):
            records.save_lines(graph, records.LineRecord(records.structure(graph), sources, nodes))


def _example_sizes(graph: Graph, examples: Sequence[tuple[str, list[int]]]) -> dict[str, int]:
    """An input takes the example of its name, or else the next that fits: exporters drop unused ones."""
    names = {value.name for value in graph.inputs}
    others = (shape for name, shape in examples if name not in names)
    sizes: dict[str, int] = {}
    for value in graph.inputs:
        dims = value.shape or ()
        named = [shape for name, shape in examples if name == value.name]
        shape = next((each for each in named or others if fits(each, dims)), None)
        if shape is None:
            return {}
        sizes |= {x.name: size for x, size in zip(dims, shape, strict=True) if isinstance(x, Dim) and size}
    return sizes


def record(
    graph: Graph, sightings: Sequence[Sighting], written_at: Sequence[Frame] = (), *, is_saved: bool = True
) -> None:
    """`written_at` is the user's stack when the file was opened."""
    maker = next(reversed(_makers(graph, sightings)), None)
    found = _match(graph, maker) if maker else {}
    if maker is None:
        tried = [(_match(graph, each), each) for each in sightings]
        likely = [pair for pair in tried if len(pair[0]) >= _LEAST_SHARE * max(len(graph.nodes), 1)]
        # Two models of one shape cannot be told apart, and no line is better than the wrong one.
        if likely and all(lines == likely[0][0] for lines, _ in likely):
            found = likely[0][0]
    _keep_lines(graph, found)
    source = maker or (sightings[0] if len(sightings) == 1 else None)
    with suppress(OSError, UnicodeError):
        if source and (sizes := _example_sizes(graph, source.examples)):
            records.save_sizes(graph, sizes)
        if is_saved and graph.source.path and (stack := maker.stack if maker else list(written_at)):
            records.save_write(graph.source.path, stack)
