"""What the torch and Keras model lists have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Ids:
    """An integer input whose values lie below `limit`."""

    shape: Shape
    limit: int = 50


@dataclass(frozen=True)
class Architecture:
    """A network, its inputs, and the ways it is exported.

    `variants` is a list separated by spaces; the builders say what the words mean. `free_axes` are the
    axes of each input, besides the batch, that the `dynamic` variant leaves open.
    """

    name: str
    make: Callable[..., Any]
    inputs: list[Shape | Ids]
    variants: str
    free_axes: tuple[int, ...] = ()

    def sample(self, rng: np.random.Generator, batch: int | None = None) -> list[np.ndarray]:
        arrays: list[np.ndarray] = []
        for spec in self.inputs:
            shape = spec.shape if isinstance(spec, Ids) else spec
            shape = (batch or shape[0], *shape[1:])
            if isinstance(spec, Ids):
                arrays.append(rng.integers(0, spec.limit, shape))
            else:
                arrays.append(rng.standard_normal(shape, dtype=np.float32))
        return arrays
