"""How one file is made, and the loop that makes the missing ones."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.suite import PARTS, benchmark_cache, part_of


@dataclass(frozen=True)
class ModelRecipe:
    name: str
    write: Callable[[Path], object]
    fixed_part: str | None = None

    @property
    def part(self) -> str:
        return self.fixed_part or part_of(self.name.partition(".")[0])


def build_missing(recipes: Iterable[ModelRecipe]) -> int:
    """Write each file that the cache lacks, and return how many could not be written."""
    failures = 0
    for recipe in sorted(recipes, key=lambda recipe: PARTS.index(recipe.part)):
        folder = benchmark_cache() / recipe.part
        if (folder / recipe.name).exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        started = time.monotonic()
        try:
            _write_whole(recipe, folder)
        except Exception as error:  # Exporters raise anything, and one model must not stop the rest.
            failures += 1
            reason = " ".join(str(error.__cause__ or error).split())[:300]
            print(f"not built: {recipe.name}: {type(error).__name__}: {reason}", flush=True)
        else:
            print(f"built {recipe.name} in {time.monotonic() - started:.1f} s", flush=True)
    return failures


def _write_whole(recipe: ModelRecipe, folder: Path) -> None:
    """Move the model in after its external data and inputs, so that a reader never meets half of one."""
    with tempfile.TemporaryDirectory(dir=benchmark_cache()) as scratch:
        path = Path(scratch, recipe.name)
        recipe.write(path)
        for companion in Path(scratch).glob(f"{recipe.name}.*"):
            shutil.move(companion, folder / companion.name)
        shutil.move(path, folder / path.name)
