"""Keeps large tensors out of the protocol buffer, so that a model of any size is cheap to rewrite.

In the driver's folder all the steps of a fix share one file of weights, which only ever grows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto, numpy_helper

from capability.errors import OpcheckError
from capability.fixes.onnx_fixes.values import Array

#: Smaller tensors stay inside: shapes and axes must, for runtimes to infer shapes from them.
INLINE_BYTES = 4096
#: A protocol buffer ends at 2 GiB.
MAX_INLINE_BYTES = 2_000_000_000
#: Runtimes can map a tensor into memory only from the start of a page.
ALIGNMENT = 4096
_CHUNK_BYTES = 16 << 20


def is_external(tensor: TensorProto) -> bool:
    return bool(tensor.data_location == TensorProto.EXTERNAL)


@dataclass(frozen=True)
class Weights:
    folder: Path | None
    """Where the locations of external tensors start from."""
    file: str | None = None
    """The file in that folder that takes large tensors. With none, they stay in the model."""

    def locate(self, tensor: TensorProto) -> tuple[Path, int, int]:
        """An external tensor's file, offset and length."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if self.folder is None:
            raise OpcheckError(f"the weights in {location} cannot be found for a model that is in memory")
        path = self.folder / location
        if Path(location).is_absolute() or ".." in Path(location).parts or not path.is_file():
            raise OpcheckError(f"the weights in {location} are missing, or outside the model's folder")
        offset = int(entries.get("offset", 0))
        available = path.stat().st_size - offset
        length = int(entries.get("length", available))
        if not 0 <= length <= available or offset < 0:
            raise OpcheckError(f"{location} is too short for the weights of {tensor.name}")
        return path, offset, length

    def length(self, tensor: TensorProto) -> int:
        return self.locate(tensor)[2] if is_external(tensor) else len(tensor.raw_data)

    def chunks(self, tensor: TensorProto) -> Iterator[bytes]:
        if not is_external(tensor):
            yield tensor.raw_data
            return
        path, offset, length = self.locate(tensor)
        with path.open("rb") as stream:
            stream.seek(offset)
            for done in range(0, length, _CHUNK_BYTES):
                yield stream.read(min(_CHUNK_BYTES, length - done))

    def read(self, tensor: TensorProto) -> Array:
        if is_external(tensor):
            raw = b"".join(self.chunks(tensor))
            tensor = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=raw)
        return numpy_helper.to_array(tensor)

    def tensor(self, array: Array, name: str) -> TensorProto:
        """A new initializer."""
        tensor = numpy_helper.from_array(array, name)
        if self.file is not None and self.length(tensor) >= INLINE_BYTES:
            self.take(tensor, [tensor.raw_data])
        return tensor

    def take(self, tensor: TensorProto, chunks: Iterable[bytes]) -> None:
        """Appends a tensor's data to the file, and points the tensor at it."""
        assert self.folder is not None and self.file is not None
        with (self.folder / self.file).open("ab") as stream:
            stream.write(bytes(-stream.tell() % ALIGNMENT))
            offset = stream.tell()
            length = sum(stream.write(chunk) for chunk in chunks)
        tensor.ClearField("raw_data")
        del tensor.external_data[:]
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in (("location", self.file), ("offset", offset), ("length", length)):
            tensor.external_data.add(key=key, value=str(value))

    def inline(self, tensor: TensorProto) -> None:
        if is_external(tensor):
            tensor.raw_data = b"".join(self.chunks(tensor))
            del tensor.external_data[:]
            tensor.ClearField("data_location")
