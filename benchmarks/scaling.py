"""Times the Python API, the stages and four commands, on an input and on ten times as much.

Usage: python -m benchmarks.scaling

It exits with status 1 if the larger takes over 15 times as long, and more than a second.
"""

import json
import os
import sys
import tempfile
import threading
import time
import tty
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import tflm_gen
from benchmarks.timing import time_command
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.sensors.source import AXES

MINUTES = (12, 120)
_RATE_HZ, _SIZE, _LABELS = 100, 150, ["left", "right", "up", "rest"]
_SPEC = {
    "name": "bench",
    "model": "bench.tflite",
    "labels": _LABELS,
    "target": "esp32c6",
    "engine": "compiled",
    "sensor": {
        "type": "custom",
        "rate_hz": _RATE_HZ,
        "channels": AXES,
        "accel": {"range_g": 8, "unit": "g"},
        "gyro": {"range_dps": 500, "unit": "rad/s"},
    },
    "window": {"size": _SIZE, "hop": 25},
    "decision": {"background": ["rest"]},
}
_STAGES = {
    "filter": {"filter": {"type": "band", "order": 4, "cutoff_hz": [0.5, 12]}},
    "remove_gravity": {"remove_gravity": {"frame": "world", "gain": 0.02}},
    "spectral": {
        "spectral": {
            "implementation_version": 4,
            "fft_length": 64,
            "scale_axes": 1,
            "filter_type": "none",
            "do_log": True,
            "do_fft_overlap": True,
        }
    },
    "features": {"features": ["mean", "std", "kurtosis", "peak_frequency"]},
    "fit: resample": {"window": {"size": 64, "fit": "resample", "longest": 400}},
}

Job = tuple[str, Callable[[], object]]


def spec_with(folder: Path, keys: object, name: str = "other") -> Path:
    assert isinstance(keys, dict)
    (path := folder / f"{name}.yaml").write_text(json.dumps(_SPEC | keys), encoding="utf-8")
    return path


def takes(minutes: int) -> list[tflm_gen.Recording]:
    """Of about three seconds each, in which the label says which axis swings."""
    random, made = np.random.default_rng(0), []
    for number in range(20 * minutes):
        values = random.normal(0, 0.05, (random.integers(250, 350), 6)) + np.eye(6)[2]
        if (axis := number % len(_LABELS)) < 3:
            values[:, 3 + axis] += np.sin(np.arange(len(values)) / random.uniform(4, 9))
        made.append(tflm_gen.Recording(_LABELS[axis], values.astype(np.float32)))
    return made


def train(spec: tflm_gen.Spec, path: Path) -> None:
    import keras

    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((_SIZE, 6)),
            layers.Conv1D(12, 5, activation="relu"),
            layers.GlobalMaxPooling1D(),
            layers.Dense(len(_LABELS), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    model.fit(*tflm_gen.model_inputs(spec, takes(5)), epochs=3, verbose=0)
    model.save(path)


def collect(path: Path, minutes: int) -> None:
    """From a pseudo-terminal, as fast as the command reads."""
    form = Pipeline(tflm_gen.load_spec(path)).collection.capture_format
    counts = np.random.default_rng(0).integers(-9000, 9000, (_SIZE, 6)).astype(">i2")
    rows = "".join(f"@ {row.tobytes().hex()}\n" for row in counts)
    count, (near, far) = minutes * 60 * _RATE_HZ // _SIZE, os.openpty()
    tty.setraw(far)

    def board() -> None:
        os.read(near, 64)
        with open(near, "wb", closefd=False) as console:
            for number in range(1, count + 1):
                window = f"@begin {number} {form}\n{rows}".encode()
                end = b"@end %d %08x\n" % (number, zlib.crc32(window))
                console.write(b"@mode streaming\n" + window + end)

    threading.Thread(target=board, daemon=True).start()
    options = ["--port", os.ttyname(far), "--label", "up", "--count", count]
    time_command("collect", path, *options, "-o", path.parent / "collected")
    os.close(near)
    os.close(far)


def jobs(folder: Path, network: Path, minutes: int) -> Iterator[Job]:
    path, data, made = spec_with(folder, {}, "bench"), folder / "data", takes(minutes)
    spec, project = tflm_gen.load_spec(path), folder / "project"
    yield "`collect`", partial(collect, path, minutes)
    yield "`save_recordings`", partial(tflm_gen.save_recordings, spec, made, data)
    yield "`load_recordings`", partial(tflm_gen.load_recordings, spec, data)
    yield "`training_windows`", partial(tflm_gen.training_windows, spec, made, degrees=10)
    yield "`splice`", partial(tflm_gen.splice, spec, made)
    for name, keys in _STAGES.items():
        other = tflm_gen.load_spec(spec_with(folder, keys))
        yield f"`model_inputs` with `{name}`", partial(tflm_gen.model_inputs, other, made)
    yield "`convert --int8`", partial(time_command, "convert", path, network, data, "--int8")
    yield "`predict`", partial(tflm_gen.predict, spec, tflm_gen.model_inputs(spec, made)[0])
    yield "`eval`", partial(time_command, "eval", path, data)
    time_command("build", path, "-o", project)
    yield "`diff`", partial(time_command, "diff", path, data, "-o", project)


def main() -> int:
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        network = Path(scratch, "bench.keras")
        train(tflm_gen.load_spec(spec_with(Path(scratch), {})), network)
        for minutes in MINUTES:
            (folder := Path(scratch, str(minutes))).mkdir()
            for name, job in jobs(folder, network, minutes):
                start = time.perf_counter()
                job()
                seconds.setdefault(name, []).append(time.perf_counter() - start)
    print("| Seconds for | {} minutes | {} minutes |\n|---|--:|--:|".format(*MINUTES))
    for name, (small, large) in seconds.items():
        print(f"| {name} | {small:.2f} | {large:.2f} |")
    return any(large > max(15 * small, 1) for small, large in seconds.values())


if __name__ == "__main__":
    sys.exit(main())
