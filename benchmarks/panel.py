"""Times the panel on MiniLM, beside an earlier commit: `python -m benchmarks.panel COMMIT`."""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jupyter_client.manager import start_new_kernel

from benchmarks.speed.commits import checked_out
from benchmarks.speed.models import published

ROOT = Path(__file__).parents[1]
ROUNDS = 3

#: It works the widgets by their labels, as a browser would, and so needs nothing of either commit's code.
USER = """
import glob, os, threading, ipywidgets

def widget(label):
    every = reversed(ipywidgets.widgets.widget._instances.values())
    return next(each for each in every if getattr(each, "description", "").startswith(label))

def settle():
    for thread in threading.enumerate():
        if thread.name == "opcheck panel":
            thread.join()
"""
EXPORT = "open('minilm.onnx', 'ab').close(); os.utime('minilm.onnx')"
#: Each with its code; those without a name are not timed.
STEPS = (
    ("A cell that exports nothing", "pass"),
    ("A cell with the panel", EXPORT),
    ("", "widget('What if').value = True"),
    ("What if: the batch", "widget('batch_size').value = '1'"),
    ("What if: the length too", "widget('sequence_length').value = '128'"),
    ("What if: the opset too", "widget('opset').value = 17"),
    ("", EXPORT),
    ("Fix all", "widget('Fix all').click()"),
    ("", "os.remove(*glob.glob('*.fixed*.onnx'))"),
)


def timed(tree: Path, folder: Path) -> Iterator[tuple[str, float]]:
    """Seconds until the kernel has sent all that there is to show."""
    manager, client = start_new_kernel(cwd=folder, env={**os.environ, "PYTHONPATH": str(tree)})
    try:
        for name, code in (("", f"%load_ext opcheck\n{USER}"), ("", EXPORT), *STEPS):
            start = time.perf_counter()
            reply = client.execute_interactive(f"{code}\nsettle()", output_hook=lambda message: None)
            assert reply["content"]["status"] == "ok", reply["content"]
            yield name, time.perf_counter() - start
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    seconds: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        earlier = checked_out(commit, folder)
        shutil.copy(published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx")
        for _ in range(ROUNDS):
            for position, tree in enumerate((earlier, ROOT)):
                for name, took in timed(tree, folder):
                    seconds[name][position].append(took)
    for name, runs in seconds.items():
        old, new = map(statistics.median, runs)
        if name:
            print(f"{name}: {new:.3f} s; {old:.3f} s at {commit}; ratio {new / old:.2f}")


if __name__ == "__main__":
    main()
