"""Counts what fitting a take and normalizing a window cost: python -m benchmarks.takes

Both sides go from counts to a float model's input. It needs a RISC-V GCC on the PATH.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.features import HERE, ISAS, load
from tflm_gen.project.planner import make_plan
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.machine import Machine

SIZE, CHANNELS = 200, 3
FIXED = {"mean": [0.1, 0.2, 1], "std": [0.5, 0.6, 0.7]}
ROWS: dict[str, tuple[int, dict[str, object]]] = {
    "resample": (310, {"window": {"size": SIZE, "fit": "resample"}, "normalize": FIXED}),
    "pad_edge": (130, {"window": {"size": SIZE, "fit": "pad_edge"}, "normalize": FIXED}),
    "normalize": (SIZE, {"window": {"size": SIZE}, "normalize": "window"}),
}
"""For each plain function: the samples that it is given, and the spec's keys that do the same."""


def costs(name: str, isa: str) -> tuple[int, int]:
    """Ours and the plain loop's."""
    length, keys = ROWS[name]
    sensor = {"type": "custom", "rate_hz": 100, "channels": ["x", "y", "z"], "range": 4}
    spec = {
        "name": "b",
        "model": str(HERE.parent / "specs/wand.tflite"),
        "labels": ["circle", "v", "unknown"],
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_text(
            json.dumps(spec | keys | {"sensor": sensor, "target": ISAS[isa], "engine": "compiled"})
        )
        plan = make_plan(path)
    samples = np.random.default_rng(0).integers(-9000, 9000, (length, CHANNELS), np.int16)
    ours = load(plan, isa)
    ours.run("b_pipeline_init")
    if plan.spec.window.fit:
        ours.run("b_pipeline_begin_take")
    for sample in samples:
        ours.run("b_pipeline_push", ours.place(sample))

    flags = [f"-DN={SIZE}", f"-DLENGTH={length}", f"-DCHANNELS={CHANNELS}"]
    plain = Machine(build_image([HERE / "plain_takes.c"], (), isa, flags))
    plain.write(plain.address("samples"), samples)
    return ours.call("b_pipeline_fill_input").instructions, plain.call(name).instructions


def main() -> None:
    for name in ROWS:
        pairs = [costs(name, isa) for isa in ISAS]
        print(f"| {name} |" + "".join(f" {ours:,} | {plain:,} |" for ours, plain in pairs))


if __name__ == "__main__":
    main()
