"""Times the commands that users run most, on the examples and on large models.

Usage: python -m benchmarks.commands

Exits with status 1 if one of them misses its limit.
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.timing import Run, time_command
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, constant
from tflm_gen.ir.schema import options

SPECS = Path(__file__).parents[1] / "specs"
REPEATS = 5
WIDTH = 256

Row = tuple[str, Run, float]
"""What was timed, the median run, and its limit in seconds."""


def dense_stack(dtype: str, megabytes: float) -> Graph:
    random = np.random.default_rng(0)

    def scaled(scale: float) -> Quantization | None:
        return Quantization((scale,), (0,)) if dtype == "int8" else None

    tensors = [Tensor("input", dtype, (1, WIDTH), scaled(0.03))]
    layers = []
    for index in range(math.ceil(megabytes * 1e6 / (WIDTH**2 * np.dtype(dtype).itemsize))):
        values = random.normal(0, 32 if dtype == "int8" else 0.09, (WIDTH, WIDTH)).clip(-127, 127)
        weights = constant(f"weights_{index}", values.astype(dtype), scaled(0.0028))
        tensors.append(Tensor(f"dense_{index}", dtype, (1, WIDTH), scaled(0.03)))
        settings = options("FULLY_CONNECTED", fused_activation_function="RELU")
        layers.append(Operator("FULLY_CONNECTED", [tensors[-2], weights], tensors[-1:], settings))
    return Graph(tensors[:1], tensors[-1:], layers)


def rows(scratch: Path) -> Iterator[Row]:
    folders = (scratch / str(number) for number in count())

    def median(*arguments: object) -> Run:
        return sorted(time_command(*arguments) for _ in range(REPEATS))[REPEATS // 2]

    def first_build(spec: Path, *folder: Path) -> Run:
        places = [*(next(folders) for _ in range(REPEATS - len(folder))), *folder]
        return sorted(time_command("build", spec, "-o", place) for place in places)[REPEATS // 2]

    yield "`--help`", median("--help"), 0.3
    for name, limit in (("wand", 1), ("motion", 1), ("hand", 1), ("swipe", 5)):
        yield f"`build`, {name}", first_build(SPECS / f"{name}.yaml", scratch / name), limit
    for command in (["build", "--check"], ["diff"], ["test"]):
        run = median(*command, SPECS / "wand.yaml", "-o", scratch / "wand")
        yield f"`{' '.join(command)}`, wand", run, math.inf
    yield "`inspect`, wand", median("inspect", SPECS / "wand.tflite"), math.inf
    yield "`profile`, wand", median("profile", SPECS / "wand.yaml"), math.inf
    for dtype in ("int8", "float32"):
        (scratch / "large.tflite").write_bytes(write_model(dense_stack(dtype, 3)))
        for engine in ("tflm", "compiled"):
            spec = scratch / "large.yaml"
            spec.write_text(f"name: large\nmodel: large.tflite\ntarget: esp32c5\nengine: {engine}")
            yield f"`build`, 3 MB of {dtype}, `{engine}`", first_build(spec), 5


def main() -> int:
    print("| Command | Seconds | Limit | Peak MB |\n|---|--:|--:|--:|")
    is_fast = True
    with tempfile.TemporaryDirectory() as scratch:
        for subject, run, limit in rows(Path(scratch)):
            shown = "" if limit == math.inf else limit
            print(f"| {subject} | {run.seconds:.2f} | {shown} | {run.peak_megabytes:.0f} |")
            is_fast &= run.seconds <= limit
    return 0 if is_fast else 1


if __name__ == "__main__":
    sys.exit(main())
