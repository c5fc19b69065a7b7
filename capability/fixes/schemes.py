"""Whether a target calls for quantizing, and how. Every check comes here, so nothing is rewritten or run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from capability.checks.judgement import Cause, Judgement
from capability.fixes.interface import Change, Fix, Job, Refusal, can_fix, never
from capability.graph.model import Graph, Node
from capability.graph.work import RESHAPES
from capability.report.model import FixOffer
from capability.targets.merge import without_limits
from capability.targets.schema import Operator, Scheme
from capability.targets.target import Target

HOW_TO_GIVE_DATA = (
    "give real inputs, 100 or so, with --inputs: an .npz or .npy file, or a folder of those or of images"
)
_FLOATS = frozenset({"float16", "float32"})
CONVERSIONS = frozenset({"QUANTIZE", "DEQUANTIZE", "QuantizeLinear", "DequantizeLinear"})


def _in_a_stage(job: Job) -> Change | None:
    raise Refusal("it is a stage of its own")


QUANTIZE = Fix("quantize", "approximate", "quantize", never, _in_a_stage)
INTEGER_IO = Fix("integer-io", "exact", "integer inputs and outputs", never, _in_a_stage)
KEEP_FP32 = Fix("keep-fp32", "exact", "keep the layers at fault in fp32", never, _in_a_stage)
#: These follow the search, which knows nothing of them.
STAGES = (QUANTIZE, INTEGER_IO, KEEP_FP32)


@dataclass(frozen=True)
class QuantizingAttempt:
    """One way to quantize within a scheme."""

    scheme: Scheme
    activations: str
    per_channel: bool
    calibration: str
    """`min-max`: each tensor's extremes over all samples. `mean`: the mean of each sample's extremes."""


def scheme_of(target: Target, model_format: str) -> Scheme | None:
    support = target.formats.get(model_format)
    return support.quantize if support and can_fix(model_format) else None


def is_for_being_float(cause: Cause, judgement: Judgement) -> bool:
    """Whether it would end if the model were quantized."""
    scheme = scheme_of(judgement.target, judgement.view.graph.format)
    return bool(scheme and cause.limit and cause.limit.id in scheme.lifts and cause.breach.dtypes & _FLOATS)


def computes_in_float(graph: Graph) -> bool:
    """Apart from converting at its edges."""
    if graph.format == "onnx" and any(node.op == "QuantizeLinear" for node in graph.nodes):
        return False
    return any(map(_is_in_float, graph.nodes))


def _is_in_float(node: Node) -> bool:
    inputs = (value for value in node.inputs if value and value.binding == "runtime")
    return node.op not in CONVERSIONS | RESHAPES and any(value.dtype in _FLOATS for value in inputs)


def has_float_edges(graph: Graph) -> bool:
    """Whether it quantizes an input or dequantizes an output itself."""
    readers = (
        node for value in graph.inputs if value.dtype in _FLOATS for node in graph.consumers.get(value, ())
    )
    writers = (graph.producers.get(value) for value in graph.outputs)
    return any(node.op == "QUANTIZE" for node in readers) or any(x and x.op == "DEQUANTIZE" for x in writers)


def as_if_quantized(target: Target, model_format: str, avoided: Collection[str]) -> Target:
    """It takes a float model wherever it would take the same one quantized, and has no `avoided` operator."""
    support = target.formats.get(model_format)
    if support is None:
        return target
    lifted = without_limits(support, set(support.quantize.lifts if support.quantize else ()))
    ops = {**lifted.ops, **dict.fromkeys(avoided, Operator(status="fails", evidence=support.evidence))}
    formats = {**target.formats, model_format: replace(lifted, fp16=False, ops=ops)}
    neighbours = (as_if_quantized(each, model_format, avoided) for each in target.neighbours)
    return replace(target, formats=formats, neighbours=tuple(neighbours))


def shared_scheme(targets: Sequence[Target], model_format: str) -> Scheme:
    """The first target's, narrowed to what the others take."""
    first, *others = [x for target in targets if (x := scheme_of(target, model_format))] or [Scheme()]
    activations = tuple(each for each in first.activations if all(each in x.activations for x in others))
    if not activations or any(x.weights != first.weights for x in others):
        raise Refusal("the targets take no quantization in common; fix for each with a -t of its own")
    schemes = (first, *others)
    return Scheme(
        activations=activations,
        weights=first.weights,
        per_channel=all(x.per_channel for x in schemes),
        symmetric=any(x.symmetric for x in schemes),
        float_biases=any(x.float_biases for x in schemes),
        integer_io=any(x.integer_io for x in schemes),
        preset=next((x.preset for x in schemes if x.preset), None),
    )


def offers(cause: Cause, judgement: Judgement) -> Iterator[FixOffer]:
    graph = judgement.view.graph
    if cause.kind in ("fp16-activation", "fp16-drift"):
        if judgement.target.formats[graph.format].keeps_fp32:
            title = f"{KEEP_FP32.title}: give opcheck fix the same --inputs"
            yield FixOffer(id=KEEP_FP32.id, kind="manual", title=title, arguments=("--inputs", "DATA"))
        title = "scale these layers' numbers down in the source, or quantize with 16-bit activations"
        yield FixOffer(id="advice", kind="manual", title=title)
    if not is_for_being_float(cause, judgement):
        return
    if judgement.view.remember("computes-in-float", lambda: computes_in_float(graph)):
        yield _with_data("quantize it")
    elif cause.op in CONVERSIONS and has_float_edges(graph):
        yield FixOffer(id=INTEGER_IO.id, kind="exact", title=INTEGER_IO.title)


def to_save_memory(judgement: Judgement) -> tuple[FixOffer, ...]:
    graph = judgement.view.graph
    can = scheme_of(judgement.target, graph.format) and computes_in_float(graph)
    return (_with_data("quantize it to about a quarter of the bytes"),) if can else ()


def _with_data(title: str) -> FixOffer:
    """As advice, since no button or printed command has the data."""
    title += ": give opcheck fix some real inputs to calibrate on, with --inputs DATA"
    return FixOffer(id=QUANTIZE.id, kind="manual", title=title, arguments=("--inputs", "DATA"))
