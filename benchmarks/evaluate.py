"""Times `eval` and `tune`, start-up included, on one hour and on ten hours of synthetic recordings.

Usage: python -m benchmarks.evaluate [SPEC]

The limits are 1 s an hour for `eval` and 10 s for `tune`. It exits with status 1 past either.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.timing import time_command
from specs.synthetic.sets import sessions
from tflm_gen.api import Recording, load_spec
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.own_format import head_text, rows_text

SECONDS_PER_HOUR_OF_DATA = {"eval": 1, "tune": 10}
_TAKES_A_MINUTE = 30
DEFAULT_SPEC = Path(__file__).parents[1] / "specs" / "wand.yaml"


def one_minute(spec: Spec) -> Recording:
    """A gesture every few seconds, under so much noise that the decision has errors to mend."""
    expected, (session,) = expected_by(spec), sessions(spec, 1, seed=100, per_label=12)
    length = round(60 * expected.sensor.rate_hz)
    values = session.values[:length]
    noise = np.random.default_rng(0).normal(0, values.std(axis=0), values.shape)
    spans = (replace(s, end=min(s.end, length)) for s in session.spans if s.start < length)
    return Recording("", (values + noise).round(3), spans=tuple(spans))


def write_session(spec: Spec, folder: Path, minutes: int) -> None:
    minute = one_minute(spec)
    rows = rows_text(minute, 1)
    with (folder / "session.csv").open("w", encoding="utf-8") as file:
        file.write(head_text(expected_by(spec), minute))
        file.writelines([rows] * minutes)


def write_takes(spec: Spec, folder: Path, minutes: int) -> None:
    minute = one_minute(spec)
    for index, values in enumerate(np.split(minute.values, _TAKES_A_MINUTE)):
        take = Recording(spec.labels[index % len(spec.labels)], values)
        text = head_text(expected_by(spec), take) + rows_text(take, 1)
        for turn in range(minutes):
            (folder / f"{turn}_{index}.csv").write_text(text, encoding="utf-8")


def write_minutes(spec: Spec, folder: Path, minutes: int) -> None:
    minute = one_minute(spec)
    text = head_text(expected_by(spec), minute) + rows_text(minute, 1)
    for index in range(minutes):
        (folder / f"{index}.csv").write_text(text, encoding="utf-8")


LAYOUTS: dict[str, Callable[[Spec, Path, int], None]] = {
    "one file": write_session,
    "a file a minute": write_minutes,
    "a file every 2 s": write_takes,
}


def main() -> int:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_SPEC
    spec = load_spec(path)
    print("| command | hours | layout | seconds | peak MB |")
    print("|---|--:|---|--:|--:|")
    is_fast = True
    for hours in (1, 10):
        for layout, write in LAYOUTS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(spec, Path(folder), hours * 60)
                for command, limit in SECONDS_PER_HOUR_OF_DATA.items():
                    run = time_command(command, path, folder, "--json")
                    figures = f"{run.seconds:.2f} | {run.peak_megabytes:.0f}"
                    print(f"| {command} | {hours} | {layout} | {figures} |", flush=True)
                    is_fast &= run.seconds <= hours * limit
    return 0 if is_fast else 1


if __name__ == "__main__":
    sys.exit(main())
