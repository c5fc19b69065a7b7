"""Times the panel that follows a cell which writes MiniLM, in a warm kernel: `python -m benchmarks.panel`."""

from __future__ import annotations

import statistics
import tempfile
import time

from jupyter_client.manager import start_new_kernel

from benchmarks.speed.models import published

REPEATS = 9


def main() -> None:
    model = published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as folder:
        manager, client = start_new_kernel(cwd=folder)

        def run(code: str) -> tuple[float, int]:
            """Seconds until the kernel is idle again, and the outputs that it showed."""
            kinds: list[str] = []
            start = time.perf_counter()
            client.execute_interactive(code, output_hook=lambda message: kinds.append(message["msg_type"]))
            return time.perf_counter() - start, kinds.count("display_data")

        try:
            run(f"%load_ext opcheck\nimport os, shutil\nshutil.copy({str(model)!r}, 'minilm.onnx');")
            # Touching the file stands for an export, without the time that writing 90 MB takes.
            shown = [run("os.utime('minilm.onnx')") for _ in range(REPEATS)]
            idle = [run("pass") for _ in range(REPEATS)]
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
    assert all(outputs for _, outputs in shown)
    for label, runs in (("A cell with the panel", shown), ("A cell that exports nothing", idle)):
        print(f"{label}: {1000 * statistics.median(seconds for seconds, _ in runs):.0f} ms")


if __name__ == "__main__":
    main()
