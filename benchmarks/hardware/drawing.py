"""Draw cases from the generators that made the results, which the wheel also holds.

A row has no shapes or values, only properties derived from them. So a case is drawn first, and its row is
then found by the same derivation. The wheel must be on `sys.path`.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import onnx
from google.protobuf.json_format import MessageToDict

from benchmarks.hardware.tables import OperatorForm

#: A generator's loops over an operator's arguments.
_LOOPS = (
    "_optional_attr_combination_iter",
    "_optional_input_combination_iter",
    "_finite_attribute_combination_iter",
    "_type_var_combination_iter",
)
#: Only float32 is quantized. The others are for indices and masks.
_QUANTIZED_TYPES = ("FLOAT", "INT32", "INT64", "BOOL")
_FORMS_PER_TURN = 2
_TRIES = 10

ModelMaker = Callable[[], onnx.ModelProto]


@dataclass(frozen=True)
class Draw:
    properties: dict[str, str]
    """Encoded as in the tables."""
    build: ModelMaker


def pick(generator: Any, count: int, rng: random.Random) -> list[tuple[ModelMaker, dict[str, Any]]]:
    """Up to `count` of a generator's cases, without running through its millions or building any."""

    def one_of(options: Iterable[Any]) -> list[Any]:
        listed = list(options)
        return [rng.choice(listed)] if listed else []

    for name in _LOOPS:
        loop = getattr(generator, name)
        setattr(generator, name, lambda *given, loop=loop: one_of(loop(*given)))
    inputs = generator.get_input_and_infinite_attribute_combinations()
    generator.get_input_and_infinite_attribute_combinations = lambda: one_of(inputs)
    generator._create_model = partial(partial, generator._create_model)

    def turns() -> Iterator[tuple[ModelMaker, dict[str, Any]]]:
        for _ in range(count * _TRIES):
            for arguments, tags in generator.iter():
                # This loop must run whole: of the quantized forms that share a row, only its first was tried.
                forms = list(generator.iter_const_and_dynamic_models(arguments, tags))
                yield from rng.sample(forms, min(len(forms), _FORMS_PER_TURN))

    return list(islice(turns(), count))


def draws(subject: OperatorForm, count: int, rng: random.Random) -> Iterator[Draw]:
    from winml.modelkit.analyze.runtime_checker import result_processor as rows
    from winml.modelkit.analyze.utils.model_utils import encode_rule_condition_value_for_parquet as encode

    generator = _generator(subject)
    picked = [(build, _as_stored(tags)) for build, tags in pick(generator, count, rng)]
    items = [tags for _, tags in picked]
    kinds = dict.fromkeys(generator.op_input_names, "value") | rows._get_input_constraint_types(items)
    attributes, unbounded = rows._get_all_attr_names(items), generator.get_infinite_property_names()
    for build, tags in picked:
        row = rows.item_to_row(
            tags, kinds, attributes, generator.replace_float_with_dummy_in_query, subject.quantized
        )
        with suppress(NotImplementedError):
            row = generator.derive_properties(row)
        yield Draw({name: encode(value) for name, value in row.items() if name not in unbounded}, build)


def _generator(subject: OperatorForm) -> Any:
    from winml.modelkit.onnx import ONNXDomain
    from winml.modelkit.pattern.op_input_gen import QDQGenerator, get_runtime_checker_op

    schema = ONNXDomain.from_str(subject.domain).get_op_schema(subject.op, subject.opset)
    kind = get_runtime_checker_op(subject.op, domain=schema.domain)
    if subject.quantized:
        return kind(schema, _QUANTIZED_TYPES, QDQGenerator(1, ONNXDomain.COM_MICROSOFT))
    return kind(schema)


def _as_stored(tags: dict[str, Any]) -> dict[str, Any]:
    """The tables were made from JSON files."""
    attributes = {
        name: MessageToDict(value) if isinstance(value, onnx.TensorProto) else value
        for name, value in tags["attrs"].items()
    }
    return tags | {"attrs": attributes}
