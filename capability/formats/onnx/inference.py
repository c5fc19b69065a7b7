"""Works out each ONNX node's outputs from its inputs: type, shape, and contents where they are small.

One pass in topological order does what alternating shape inference with constant folding would.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from msgspec.structs import replace

from capability.formats.onnx.contrib import contrib_types
from capability.formats.onnx.folding import FOLDABLE, Array, fold, fold_symbolic
from capability.formats.onnx.forms import Form
from capability.formats.onnx.schemas import Schema
from capability.formats.onnx.shape_rules import (
    DATA_DEPENDENT,
    SIZING_INPUTS,
    WITH_RULES,
    ShapeCall,
    output_shapes,
    overrules_onnx,
    rank_varies,
    unbinds,
)
from capability.formats.onnx.types import ERRORS, Type, infer_types, plain_message, without_sizes
from capability.formats.onnx.windows import CONVOLUTIONS
from capability.graph import dtypes
from capability.graph.constant import SMALL, Constant
from capability.graph.dims import Dim, DimKind, Size
from capability.graph.limits import FOLDING_BUDGET
from capability.graph.model import Binding, Shape, Value, computed_from
from capability.graph.symbols import Symbols, kinds_of, least_known

_RANDOM = frozenset(
    {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
)
_MOST_DIMS = 64
_LARGEST_SIZE = (1 << 63) - 1

#: Operators that onnx cannot infer, whose first output is like their first input.
_LIKE_INPUT = frozenset(
    {"Gelu", "FastGelu", "BiasGelu", "QuickGelu", "LayerNormalization", "SimplifiedLayerNormalization"}
    | {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "RotaryEmbedding", "GroupNormalization"}
    | {"QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", "Scatter", "GroupNorm", "BiasSoftmax"}
)


class Inference:
    """The state that one graph's inference carries from node to node."""

    def __init__(self) -> None:
        self.symbols = Symbols()
        self.containers: dict[Value, onnx.TypeProto] = {}
        self.conditional = False
        """Whether the nodes now being read may not run, so that nothing follows from their running."""
        self.rankless: set[Value] = set()
        """The values whose rank differs from run to run, whatever the file says."""
        self.formulas: dict[Value, Array] = {}
        self._taints: dict[Value, DimKind] = {}
        """For a value computed from dynamic shapes: the kind of dimension that it was computed from."""
        self._answers: dict[Hashable, tuple[list[Type], str | None]] = {}
        self._shapes: dict[Hashable, list[Shape | None]] = {}
        self._settled: dict[Hashable, tuple[str, Shape | None]] = {}
        """The one output of a valid node, where the file's declaration has nothing to add."""
        self._budget = FOLDING_BUDGET

    def model_input(self, name: str, declared: Type) -> Value:
        """Its dynamic dimensions all have names."""
        sizes = [
            d if isinstance(d, int) else self.symbols.named(str(d), "input") for d in declared.dims or ()
        ]
        shape = None if declared.dims is None else tuple(sizes)
        self.symbols.vary |= shape is None
        value = Value(name, declared.dtype, shape)
        if declared.container is not None:
            self.containers[value] = declared.container
        return value

    def value(self, name: str, dtype: str | None, shape: Shape | None, declared: Type) -> Value:
        """One that enters or leaves a body. The declaration fills in what is not known of it."""
        steady = not self.symbols.vary
        value = Value(name, dtype or declared.dtype, self._fill(shape, declared, steady))
        if declared.container is not None:
            self.containers[value] = declared.container if steady else without_sizes(declared.container)
        return value

    def outputs(
        self,
        node: onnx.NodeProto,
        form: Form,
        inputs: Sequence[Value | None],
        names: Sequence[str],
        type_of: Callable[[str], Type],
        opsets: Mapping[str, int],
    ) -> tuple[list[Value | None], str | None]:
        """The node's outputs, and what is wrong with it if it is invalid.

        `type_of` gives what the file declares of an output's name.
        """
        schema, attrs, op = form.schema, form.attrs, form.op if form.schema else ""
        if op == "SplitToSequence" and unbinds(attrs, inputs):
            node = onnx.NodeProto(
                op_type=op, input=node.input[:1], output=node.output, attribute=node.attribute
            )
            inputs = inputs[:1]
        sizing = _sizing_inputs(op)
        key = self._key(form, inputs, names, range(len(inputs)) if op in DATA_DEPENDENT else sizing)
        binding, taint = self._binding(op, inputs)
        if binding == "runtime" and (only := self._settled.get(key)):
            return [Value(names[0], *only)], None

        declared = list(map(type_of, names))
        if key not in self._answers:
            self._answers[key] = self._ask_onnx(node, schema, inputs, sizing, opsets)
            if node.domain == "com.microsoft" and (ours := contrib_types(node.op_type, attrs, inputs)):
                self._answers[key] = (ours + [Type()] * len(node.output))[: len(node.output)], None
        types, complaint = self._answers[key]

        shapes = self._shapes.get(key)
        rankless = False
        if shapes is None:
            shapes = self._complete(op, types, attrs, inputs, sizing)
            known = all(shape is not None and set(kinds_of(shape)) <= {"input"} for shape in shapes)
            if known:
                self._shapes[key] = shapes
            else:
                rankless = None in shapes and (
                    not self.rankless.isdisjoint(inputs)
                    or rank_varies(op, ShapeCall(inputs, (), attrs, self.symbols))
                )
                shapes = shapes if rankless else self._filled(shapes, declared, inputs, foreign=not op)
        if not self.conditional and not complaint:
            self._learn(op, shapes)
        found = [kind.dtype or stated.dtype for kind, stated in zip(types, declared, strict=True)]

        is_settled = key in self._shapes and not (self.conditional or complaint)
        if is_settled and len(names) == 1 and names[0] and types[0].dtype and not types[0].container:
            self._settled[key] = types[0].dtype, shapes[0]

        contents = (
            None if binding == "runtime" or complaint else self._contents(op, attrs, inputs, found, shapes)
        )
        presumed = binding == "shapes" and any(
            value and (value.presumed or value.static_shape is None) for value in inputs
        )
        outputs: list[Value | None] = []
        for position, name in enumerate(names):
            if not name:
                outputs.append(None)
                continue
            known_contents = contents[position] if contents and position < len(contents) else None
            value = self._output(name, found[position], shapes[position], binding, known_contents)
            if presumed and value.constant is None:
                value = self._as_presumed(value)
            if container := types[position].container:
                self.containers[value] = container
            elif container := declared[position].container:
                self.containers[value] = without_sizes(container) if self.symbols.vary else container
            if rankless and value.shape is None:
                self.rankless.add(value)
            if binding == "dynamic-shapes":
                self._taints[value] = taint
            outputs.append(value)
        return outputs, complaint

    def _as_presumed(self, value: Value) -> Value:
        marked = replace(value, presumed=True)
        if value in self.formulas:
            self.formulas[marked] = self.formulas.pop(value)
        return marked

    def _learn(self, op: str, shapes: Sequence[Shape | None]) -> None:
        """No size is negative, and a convolution refuses an input that is smaller than its kernel."""
        for shape in shapes if op in WITH_RULES else ():
            for axis, size in enumerate(shape or ()):
                if isinstance(size, Dim):
                    self.symbols.require(size, 1 if op in CONVOLUTIONS and axis > 1 else 0)

    def _key(
        self, form: Form, inputs: Sequence[Value | None], names: Sequence[str], sizing: Sequence[int]
    ) -> Hashable:
        """All that the outputs' types depend on."""
        described: list[Hashable] = [form.key, tuple(map(bool, names))]
        for position, value in enumerate(inputs):
            if value is None or value in self.containers:
                described.append(value)
            elif position in sizing:
                contents = self._known(value)
                described.append(
                    value if contents is None else (value.dtype, value.shape, *contents.ravel().tolist())
                )
            else:
                described.append((value.dtype, value.shape))
        return tuple(described)

    def _known(self, value: Value | None) -> Array | None:
        if value is None:
            return None
        return self.formulas.get(value) if value.constant is None else value.constant.array

    def _ask_onnx(
        self,
        node: onnx.NodeProto,
        schema: Schema | None,
        inputs: Sequence[Value | None],
        sizing: Sequence[int],
        opsets: Mapping[str, int],
    ) -> tuple[list[Type], str | None]:
        types, complaint = [Type()] * len(node.output), None
        typed = all(value.dtype for value in inputs if value)
        if schema and typed and not schema.definition.deprecated:
            try:
                types = infer_types(node, schema, inputs, self.containers, sizing, opsets)
            except ERRORS as error:
                # onnx also complains when it merely lacks a rank, which is our ignorance and not a fault.
                ranked = all(value.shape is not None for value in inputs if value)
                if ranked or isinstance(error, onnx.checker.ValidationError):
                    complaint = plain_message(error)
        first = inputs[0] if inputs else None
        if types and types[0].dtype is None and first and first.dtype not in dtypes.OPAQUE:
            if node.op_type in _LIKE_INPUT and first.shape is not None:
                dims = tuple(size if isinstance(size, int) else size.name for size in first.shape)
                types = [Type(first.dtype, dims), *types[1:]]
            elif schema and _keeps_type(schema):
                types = [Type(first.dtype), *types[1:]]
        return types, complaint

    def _complete(
        self,
        op: str,
        types: Sequence[Type],
        attrs: Mapping[str, Any],
        inputs: Sequence[Value | None],
        sizing: Sequence[int],
    ) -> list[Shape | None]:
        """Adds our own rules to onnx's answer, and says of each dimension that is still open why it is."""
        partial: list[Sequence[Size | None] | None] = [
            None
            if kind.dims is None
            else [self.symbols.by_name.get(d) if isinstance(d, str) else d for d in kind.dims]
            for kind in types
        ]
        overruled = overrules_onnx(op, ShapeCall(inputs, (), attrs, self.symbols))
        if overruled or (op in WITH_RULES and any(dims is None or None in dims for dims in partial)):
            known = [self._known(value) if i in sizing else None for i, value in enumerate(inputs)]
            call = ShapeCall(
                inputs, [None if x is None else x.reshape(-1).tolist() for x in known], attrs, self.symbols
            )
            for position, ours in enumerate(output_shapes(op, call)[: len(partial)]):
                theirs = None if overruled and (ours is not None or op == "Squeeze") else partial[position]
                if ours is not None and theirs is not None and len(ours) == len(theirs):
                    ours = [
                        b if isinstance(b, int) or a is None else a for a, b in zip(ours, theirs, strict=True)
                    ]
                partial[position] = theirs if ours is None else ours
        reason = self._why_open(op, inputs, sizing)

        def settled(size: object) -> Size:
            if isinstance(size, Dim) or (isinstance(size, int) and 0 <= size <= _LARGEST_SIZE):
                return size
            return self.symbols.fresh(reason)

        return [
            None if dims is None or len(dims) > _MOST_DIMS else tuple(map(settled, dims)) for dims in partial
        ]

    def _why_open(self, op: str, inputs: Sequence[Value | None], sizing: Sequence[int]) -> DimKind:
        deciding = [
            value for i, value in enumerate(inputs) if value and (i in sizing or op in DATA_DEPENDENT)
        ]
        if any(value.binding == "runtime" and value.shape != (0,) for value in deciding):
            return "data"
        kinds = [
            self._taints[value] for value in deciding if value in self._taints and value.constant is None
        ]
        for value in inputs:
            if value:
                kinds += ["unknown"] if value.shape is None else kinds_of(value.shape)
        return least_known(kinds)

    def _filled(
        self,
        shapes: Sequence[Shape | None],
        declared: Sequence[Type],
        inputs: Sequence[Value | None],
        foreign: bool,
    ) -> list[Shape | None]:
        given = [value for value in inputs if value]
        steady = not self.symbols.vary or all(
            value.static_shape is not None and not value.presumed and value not in self._taints
            for value in given
        )
        # No trace gives an unknown operator's result the very dimensions of its input, dynamic ones included.
        like = given[0].shape if foreign and given else None
        names = tuple(size if isinstance(size, int) else size.name for size in like or ())
        return [
            like
            if shape is None and kinds_of(like or ()) and stated.dims == names
            else self._fill(shape, stated, steady)
            for shape, stated in zip(shapes, declared, strict=True)
        ]

    def _fill(self, shape: Shape | None, declared: Type, steady: bool) -> Shape | None:
        """The file's own word counts only where we could not work a dimension out.

        Unless all that it follows from is `steady`, a number may be that of the one run that was traced. And
        exporters reuse a name for sizes that differ, so a name only tells that a dimension is dynamic.
        """
        if declared.dims is None or (shape is not None and len(shape) != len(declared.dims)):
            return shape

        def filled(size: Size | None, stated: int | str | None) -> Size:
            if isinstance(size, int) or (size and size.kind != "unknown"):
                return size
            if isinstance(stated, int):
                if steady:
                    return stated
                return size if size and size.default == stated else self.symbols.fresh("unknown", stated)
            named = self.symbols.by_name.get(stated or "")
            if named and named.kind != "unknown":
                return self.symbols.fresh(named.kind)
            return size or self.symbols.fresh("unknown")

        return tuple(map(filled, shape or [None] * len(declared.dims), declared.dims))

    def _binding(self, op: str, inputs: Sequence[Value | None]) -> tuple[Binding, DimKind]:
        if inputs and inputs[0] and inputs[0].binding == "runtime" and op not in ("Shape", "Size"):
            return "runtime", "data"
        given = [value for value in (inputs[:1] if op == "CastLike" else inputs) if value]
        if not op or op in _RANDOM or not given:
            return "runtime", "data"
        if op in ("Shape", "Size"):
            if given[0].binding in ("stored", "constants"):
                return "constants", "unknown"
            # A dimension that we could not work out may well be static to a compiler.
            kinds = [kind for kind in kinds_of(given[0].shape or ()) if kind != "unknown"]
            return ("dynamic-shapes" if kinds else "shapes"), least_known(kinds)
        binding = computed_from(given)
        if binding != "dynamic-shapes":
            return binding, "unknown"
        return binding, least_known(self._taints[value] for value in given if value in self._taints)

    def _contents(
        self,
        op: str,
        attrs: Mapping[str, Any],
        inputs: Sequence[Value | None],
        found: Sequence[str | None],
        shapes: Sequence[Shape | None],
    ) -> list[Array] | None:
        if op in ("Shape", "Size") and inputs[0] and (source := inputs[0].shape) is not None:
            if op == "Size":
                return [np.array(self.symbols.product(source), object)]
            return [np.array(source[attrs.get("start", 0) : attrs.get("end")], object)]
        if op not in FOLDABLE or not found or found[0] not in dtypes.NUMPY:
            return None
        sizes = [tuple(size for size in shape or () if isinstance(size, int)) for shape in shapes]
        if sizes != list(shapes) and op != "NonZero":
            return None
        cost = sum(map(math.prod, sizes))
        if cost > min(SMALL, self._budget):
            return None
        used = inputs[:1] if op == "CastLike" else inputs
        known = [self._known(value) for value in used]
        if any(value and contents is None for value, contents in zip(used, known, strict=True)):
            return None
        self._budget -= cost
        if not any(value in self.formulas for value in used):
            return fold(op, known, attrs, sizes)
        if (
            cost > _MOST_DIMS
            or found[0] not in ("int64", "int32", "bool")
            or (op, found[0]) == ("Cast", "bool")
        ):
            return None
        return fold_symbolic(op, known, attrs, sizes, self.symbols)

    def _output(
        self, name: str, dtype: str | None, shape: Shape | None, binding: Binding, contents: Array | None
    ) -> Value:
        if contents is None or dtype not in dtypes.NUMPY or contents.size > SMALL:
            return Value(name, dtype, shape, binding)
        if contents.dtype == object and kinds_of(contents.flat):
            value = Value(name, dtype, contents.shape, binding)
            self.formulas[value] = contents
            return value
        try:
            with np.errstate(all="ignore"):
                array = contents.astype(dtype, copy=False)
        except (OverflowError, TypeError, ValueError):
            return Value(name, dtype, shape, binding)
        return Value(name, dtype, array.shape, binding, Constant(dtype, array.shape, array))


@cache
def _sizing_inputs(op: str) -> Sequence[int]:
    return SIZING_INPUTS.get(op, (1,) if op.startswith("Reduce") else ())


def _keeps_type(schema: Schema) -> bool:
    inputs, outputs = schema.definition.inputs, schema.definition.outputs
    return bool(inputs and outputs and inputs[0].type_str == outputs[0].type_str)
