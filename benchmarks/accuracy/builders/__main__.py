"""Run one builder: `python -m benchmarks.accuracy.builders NAME GLOB`."""

import importlib
import sys
from fnmatch import fnmatchcase

from benchmarks.accuracy.builders.recipe import build_missing

builder, pattern = sys.argv[1:]
recipes = importlib.import_module(f"benchmarks.accuracy.builders.{builder}").recipes()
sys.exit(1 if build_missing(recipe for recipe in recipes if fnmatchcase(recipe.name, pattern)) else 0)
