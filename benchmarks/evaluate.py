"""Times `tflm-gen eval`, start-up included, on one hour and on ten hours of synthetic recordings.

Usage: python -m benchmarks.evaluate [SPEC]

Exits with status 1 if an hour takes more than 10 seconds.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.timing import time_command
from tflm_gen.api import Recording, Span, load_spec
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.own_format import head_text, rows_text

SECONDS_PER_HOUR_OF_DATA = 10
DEFAULT_SPEC = Path(__file__).parents[1] / "specs" / "wand.yaml"


def one_minute(spec: Spec) -> Recording:
    """Noise of a tenth of full scale, with the next label every five seconds."""
    expected = expected_by(spec)
    length = round(5 * expected.sensor.rate_hz)
    scales = [(expected.sensor.full_scale(channel) or 1) / 10 for channel in expected.channels]
    values = np.random.default_rng(0).normal(0, scales, (12 * length, expected.width))
    spans = tuple(
        Span(spec.labels[index % len(spec.labels)], index * length, (index + 1) * length)
        for index in range(12)
    )
    return Recording("", values.round(3), spans=spans)


def write_session(spec: Spec, folder: Path, minutes: int) -> None:
    minute = one_minute(spec)
    rows = rows_text(minute, 1)
    with (folder / "session.csv").open("w", encoding="utf-8") as file:
        file.write(head_text(expected_by(spec), minute))
        file.writelines([rows] * minutes)


def write_minutes(spec: Spec, folder: Path, minutes: int) -> None:
    minute = replace(one_minute(spec), label=spec.labels[0], spans=())
    text = head_text(expected_by(spec), minute) + rows_text(minute, 1)
    for index in range(minutes):
        (folder / f"{index}.csv").write_text(text, encoding="utf-8")


LAYOUTS: dict[str, Callable[[Spec, Path, int], None]] = {
    "one file": write_session,
    "a file a minute": write_minutes,
}


def main() -> int:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_SPEC
    spec = load_spec(path)
    print("| hours | layout | windows scored | seconds | peak MB |")
    print("|--:|---|--:|--:|--:|")
    is_fast = True
    for hours in (1, 10):
        for layout, write in LAYOUTS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(spec, Path(folder), hours * 60)
                run = time_command("eval", path, folder, "--json")
            samples = json.loads(run.output)["samples"]
            row = f"{hours} | {layout} | {samples:,} | {run.seconds:.1f} | {run.peak_megabytes:.0f}"
            print(f"| {row} |", flush=True)
            is_fast &= run.seconds <= hours * SECONDS_PER_HOUR_OF_DATA
    return 0 if is_fast else 1


if __name__ == "__main__":
    sys.exit(main())
