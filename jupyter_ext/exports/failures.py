"""Explains an export that raised."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from capability.graph.frames import Frame
from jupyter_ext.exports.stacks import blamed_stack

if TYPE_CHECKING:
    from capability.report.locations import Locate
    from capability.report.model import Finding

_EXPORTERS = re.compile(
    r"-packages/(torch/(onnx|export)|tensorflow/lite/python/(lite|convert)\b|keras/src/export|litert_torch|tf2onnx"
    r"|optimum/exporters)"
)
_TRY_IT = " Check that the model runs on it, as in model(*args)."

#: What the exception says, and what that means. A template may use the pattern's groups.
_KNOWN = (
    (
        r"Could not (?:guard on|extract specialized integer from) data-dependent expression",
        "The model branches on, or takes a size from, a tensor's values, and an exported graph must "
        "be the same "
        "for all inputs. Use torch.where or torch.cond in place of the `if`, and keep sizes out of .item().",
    ),
    (
        r"operator '([\w:]+)' to ONNX opset version (\d+) is not supported. Support for this operator "
        r"was added "
        r"in version (\d+)",
        r"\1 needs opset \3, and the export asked for \2. Pass opset_version=\3.",
    ),
    (
        r"operator '([\w:]+)' to ONNX opset version \d+ is not supported",
        r"The legacy exporter has no translation for \1. Try dynamo=True, or rewrite the call with "
        r"other operators.",
    ),
    (
        r"No ONNX function found for <OpOverload\(op='([\w.]+)'",
        r"The exporter has no translation for \1. Rewrite the call with other operators, or supply one in "
        "custom_translation_table.",
    ),
    (
        r"No module named 'onnxscript'",
        "torch's default exporter needs onnxscript. Install it, or pass dynamo=False.",
    ),
    (
        r"No module named '(\w+)|Module (onnx) is not installed|requires (?:the )?`?(tf2onnx)",
        r"This export needs the package \1\2\3, which is not installed. Install it with pip.",
    ),
    (
        r"missing (?:a|\d+) required (?:positional )?argument|too many positional arguments"
        r"|takes (?:from \d+ to )?\d+ positional arguments? but|got an unexpected keyword argument",
        "The example inputs do not match the arguments of forward(). Give a tuple with a tensor for each.",
    ),
    (
        r"Unsupported input type|Only tuples, lists and Variables are supported"
        r"|invalid combination of arguments - got .list|Expecting `args` to be a tuple",
        "The example inputs must be a tuple of torch tensors, such as (torch.rand(1, 3, 224, 224),).",
    ),
    (
        r"expected input\[.*\] to have \d+ channels|must have same reduction dim|shapes cannot be multiplied"
        r"|Expected \dD .*input|is invalid for input of size|Attempting to broadcast"
        r"|must match the size of tensor|Given normalized_shape=|Dimension out of range"
        r"|Kernel size can't be greater",
        "The shape of the example input does not fit the model at this line." + _TRY_IT,
    ),
    (
        r"Input type \(.*\) and \w+ type|one of the following scalar types|have the same dtype"
        r"|expected scalar type|to be on the same device",
        "The dtype or the device of the example input is not the model's." + _TRY_IT,
    ),
    (
        r"instance of `torch.nn.Module`, got <class 'collections.OrderedDict|OrderedDict' object has no",
        "This is a state_dict: only weights. Build the model, call load_state_dict, and export that.",
    ),
    (
        r"(?s)Some ops are not supported by the native TFLite runtime.*?TF Select ops: ([\w, ]+)",
        r"TFLite has no builtin for \1. Rewrite that layer if the model is for an accelerator. Adding "
        "tf.lite.OpsSet.SELECT_TF_OPS to converter.target_spec.supported_ops converts it, but it "
        "then runs only on "
        "a CPU with the select-tf-ops library.",
    ),
    (
        r"Some ops in the model are custom ops.*\s+Custom ops: ([\w, ]+)",
        r"TFLite has no kernel for \1, not even through Flex. Rewrite that layer, or set "
        "converter.allow_custom_ops and supply the kernel on the device.",
    ),
    (
        r"Lowering tensor list ops is failed",
        "A recurrent layer's loop needs static shapes to convert. Give the model a fixed batch size "
        "and length, or "
        "pass unroll=True.",
    ),
    (
        r"`?representative_dataset`? (?:must be specified|is required)",
        "Integer quantization has to measure the activations' ranges. Set "
        "converter.representative_dataset to a "
        "generator of sample inputs.",
    ),
    (
        r"inference_input_type and inference_output_type must be tf.float32",
        "Integer inputs and outputs need a fully quantized model. Set converter.optimizations and "
        "converter.representative_dataset.",
    ),
)


def error_chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def explain_failure(error: BaseException) -> str | None:
    said = "\n".join(map(str, error_chain(error)))
    return next(
        (match.expand(advice) for pattern, advice in _KNOWN if (match := re.search(pattern, said))), None
    )


def is_from_an_exporter(error: BaseException) -> bool:
    frames = (frame for each in error_chain(error) for frame, _ in traceback.walk_tb(each.__traceback__))
    return any(_EXPORTERS.search(frame.f_code.co_filename.replace("\\", "/")) for frame in frames)


@dataclass
class Failure:
    error: str
    explanation: str | None
    stack: list[Frame]

    @classmethod
    def of(cls, error: BaseException, called_at: list[Frame]) -> Failure:
        chain = list(error_chain(error))
        # An exporter wraps the cause in advice of its own.
        cause = next((each for each in reversed(chain) if str(each).strip()), error)
        said = f"{type(cause).__name__}: {str(cause).strip()}".splitlines()[0][:300]
        return cls(said, explain_failure(error), blamed_stack(chain) or called_at)

    def finding(self, locate: Locate) -> Finding:
        from capability.lines import Provenance
        from capability.report.locations import library_location
        from capability.report.model import Finding, FixOffer

        source = Provenance(tuple(self.stack))
        return Finding(
            rule="failed-export",
            severity="error",
            message="the export raised",
            why=self.error,
            location=next(map(locate, source.own), None),
            library=library_location(source.library),
            fixes=(FixOffer(id="advice", kind="manual", title=self.explanation),) if self.explanation else (),
        )
