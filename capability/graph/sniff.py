"""Tells a model's format from its contents, and says what a file is when it is no model."""

from __future__ import annotations

import re
import zipfile

from capability.errors import OpcheckError
from capability.graph.model import Format
from capability.graph.protobuf import wire
from capability.graph.source import Source

_FROM_TORCH = "load it in PyTorch and export it with torch.onnx.export(model, example_inputs, 'model.onnx')"
_FROM_KERAS = "load it in Keras and export it with model.export('model.tflite', format='litert')"
_BY_SUFFIX: dict[str, Format] = {
    ".onnx": "onnx",
    ".tflite": "tflite",
    ".lite": "tflite",
    ".xml": "openvino",
    ".prototxt": "caffe",
    ".caffemodel": "caffe",
    ".pb": "tensorflow",
    ".pbtxt": "tensorflow",
}
MODEL_SUFFIXES = frozenset(_BY_SUFFIX)

_HEAD_BYTES = 65_536
_CAFFE_LAYERS = (2, 100)


def sniff(source: Source, *, trust_suffix: bool = True) -> Format:
    """Binary contents that match nothing go to the reader that the suffix names, for its better error."""
    head = source.read(0, _HEAD_BYTES)
    suffix = source.path.suffix.lower() if source.path else ""
    if not head:
        raise OpcheckError("the file is empty")
    if head[4:8] == b"TFL3":
        return "tflite"
    if reason := _other_file(source, head, suffix):
        raise OpcheckError(reason)
    # ModelProto starts with ir_version, a small number.
    if head[0] == 0x08 and 0 < head[1:2].ljust(1, b"\0")[0] < 0x40:
        if suffix == ".pb" and head[2:3] == b"\x12" and source.path and source.path.stem == "saved_model":
            raise OpcheckError(
                "this is a TensorFlow SavedModel; convert it with TFLiteConverter.from_saved_model"
            )
        return "onnx"
    if found := _text_format(head) or _protobuf_format(source):
        return found
    if trust_suffix and suffix in _BY_SUFFIX and suffix != ".xml" and b"\0" in head:
        return _BY_SUFFIX[suffix]
    raise OpcheckError("not a model: expected ONNX, TFLite, OpenVINO IR, Caffe or a TensorFlow GraphDef")


def _other_file(source: Source, head: bytes, suffix: str) -> str | None:
    start = head[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`"
    if start.startswith(b"<") and re.search(rb"<(!doctype html|html|head|body)\b", start):
        return "this is an HTML page, not the model; download the raw file"
    if head.startswith(b"\x89HDF"):
        return f"this is a Keras HDF5 file; {_FROM_KERAS}"
    if head[0] == 0x80 and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        return f"this is a Python pickle, probably a PyTorch checkpoint; {_FROM_TORCH}"
    if head[8:10] == b'{"' and head[5:8] == b"\0\0\0":
        return f"this is a safetensors file, which has weights and no graph; {_FROM_TORCH}"
    if head.startswith(b"PK\x03\x04"):
        return _archive(source)
    if head.startswith(b"\x1f\x8b"):
        return "this is a gzip archive; unpack it first"
    if head[4:8] == b"ORTM":
        return "this is an ORT-format model; check the .onnx file that it was made from"
    if suffix == ".dla":
        return (
            "this is a compiled MediaTek .dla; check the .tflite that it was built from "
            "(a build for NP8 typically does not run on NP6)"
        )
    return None


def _archive(source: Source) -> str:
    try:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        names = []
    if any(name.endswith((".pkl", "archive_format")) for name in names):
        return f"this is a PyTorch checkpoint; {_FROM_TORCH}"
    if "config.json" in names and "metadata.json" in names:
        return f"this is a Keras file; {_FROM_KERAS}"
    return "this is a zip archive; unpack it first"


def _text_format(head: bytes) -> Format | None:
    if b"\0" in head[:1024] and head[:2] not in (b"\xff\xfe", b"\xfe\xff"):
        return None
    text = head.decode("utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    if text.lstrip().startswith("<"):
        return "openvino" if re.search(r"<net\b", text) else None
    if re.search(r"(^|\r)[ \t]*node[ \t]*:?\s*\{", text, re.MULTILINE):
        return "tensorflow"
    return "caffe" if re.search(r"(^|\r)[ \t]*layers?[ \t]*:?\s*\{", text, re.MULTILINE) else None


def _protobuf_format(source: Source) -> Format | None:
    """A GraphDef's first field is a node with a name and an op. A Caffe net's is a name, then layers."""
    try:
        with source.open() as stream:
            for _, field in zip(range(16), wire.fields(stream, 0, source.size), strict=False):
                if field.kind != wire.BYTES:
                    continue
                if field.number == 1 and wire.read_range(stream, field.offset, field.offset + 1) == b"\x0a":
                    return "tensorflow"
                if field.number in _CAFFE_LAYERS and field.value > 8:
                    return "caffe"
    except wire.WireError:
        pass
    return None
