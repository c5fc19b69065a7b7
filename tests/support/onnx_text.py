"""Small ONNX models from onnx's text syntax, and targets from a few lines of TOML."""

import numpy as np
import onnx

from capability.engine import analyse
from capability.graph.reader import read_graph
from capability.settings import Settings

HEADER = """
format-version = 1
name = "{name}"
{top}
[sources]
manual = {{ kind = "documented", source = "the manual" }}
probe = {{ kind = "measured", source = "SDK 1" }}
[{section}]
evidence = "manual"
"""


def model(text, opset=18, **weights):
    parsed = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in weights.items()
    )
    return parsed


def graph(text, opset=18, **weights):
    return read_graph(model(text, opset, **weights))


def values(read):
    return {value.name: value for node in read.nodes for value in node.outputs if value}


def write_target(folder, body, name="device", top="", section="onnx"):
    path = folder / f"{name}.toml"
    path.write_text(HEADER.format(name=name, top=top, section=section) + body, encoding="utf-8")
    return path


def check_on(folder, body, proto):
    """The report of a model on a target whose ONNX section is `body`."""
    write_target(folder, body)
    return analyse(proto, targets=["device"], settings=Settings(target_paths=(folder,))).report
