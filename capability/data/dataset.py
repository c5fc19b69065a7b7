"""The user's samples, read once and kept on disk."""

from __future__ import annotations

import hashlib
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from numpy.typing import NDArray

from capability.data.fitting import Fitter
from capability.data.images import Scaling, read_image
from capability.data.sources import spread, stream_of
from capability.errors import OpcheckError
from capability.graph.model import Graph

Sample = Mapping[str, NDArray[Any]]

MOST_SAMPLES = 1000
MOST_BYTES = 2 << 30


class Spool:
    """A list of samples in a file that has no name, and so goes however the process ends."""

    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        self._offsets: list[int] = []
        self.size = 0
        for sample in samples:
            self.append(sample)

    def append(self, sample: Sample) -> None:
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(sample, self._file, pickle.HIGHEST_PROTOCOL)
        self.size = self._file.tell()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, position: int) -> Sample:
        self._file.seek(self._offsets[position])
        sample: Sample = pickle.load(self._file)
        return sample

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))


class Dataset(Spool):
    """No two of its samples are equal, so that none is both calibrated and judged on."""

    def __init__(self) -> None:
        super().__init__()
        self._digests: set[bytes] = set()

    def append(self, sample: Sample) -> None:
        digest = hashlib.sha256()
        for name, array in sample.items():
            digest.update(ascii((name, array.shape)).encode() + array.tobytes())
        if digest.digest() not in self._digests:
            self._digests.add(digest.digest())
            super().append(sample)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(sorted(self._digests))).hexdigest()


def samples_of(data: object, fitter: Fitter, scaling: Scaling | None, most: int) -> Iterator[Sample]:
    """Up to `most`, from all over the data where their number is known, and else the first."""
    inputs = fitter.graph.inputs
    reader = None
    if scaling is not None and inputs:
        reader = partial(read_image, scaling=scaling, shape=fitter.shape(inputs[0]), dtype=inputs[0].dtype)
    items = stream_of(data, len(inputs), most, reader)
    left = most
    for number, (origin, item) in enumerate(items.each):
        try:
            stacks = fitter.stacks(item)
            share = -(-left // (items.count - number)) if items.count else left
            for position in spread(max(map(len, stacks.values()), default=0), share):
                left -= 1
                yield fitter.sample(stacks, position)
        except OpcheckError as error:
            raise OpcheckError(f"{origin}{error}") from None
        if not left:
            break


def load_dataset(
    data: object,
    graph: Graph,
    dims: Mapping[str, int],
    scaling: Scaling | None,
    *,
    singly: bool,
    most: int = MOST_SAMPLES,
    progress: Callable[[int], None] = lambda count: None,
) -> Dataset:
    if isinstance(data, Dataset):
        return data
    dataset = Dataset()
    for count, sample in enumerate(samples_of(data, Fitter(graph, dims, singly), scaling, most), 1):
        dataset.append(sample)
        progress(count)
        if dataset.size > MOST_BYTES:
            break
    if not dataset:
        raise OpcheckError("the inputs hold no sample; a generator can be read only once")
    return dataset
