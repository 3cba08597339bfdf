"""Writes recordings into a folder, and never over a file that is there."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import Expected, check_recording, expected_by
from tflm_gen.recordings.own_format import head_text, rows_text
from tflm_gen.recordings.recording import Recording


def save_recordings(spec: Spec, recordings: Iterable[Recording], folder: str | Path) -> list[Path]:
    """Writes a new file for each label, split and person, and gives their paths.

    The files are CSV in our own format or, for a camera, .npz.
    """
    expected = expected_by(spec)
    groups: dict[tuple[object, ...], list[Recording]] = {}
    for recording in recordings:
        check_recording(expected, recording)
        # One array holds a camera's clips, so they must be alike.
        form = (recording.values.shape, recording.spans) if expected.is_camera else ()
        key = recording.label, recording.split, recording.person, recording.is_calibrated, form
        groups.setdefault(key, []).append(recording)
    paths = []
    for takes in groups.values():
        suffix = ".npz" if expected.is_camera else ".csv"
        with create_file(Path(folder) / takes[0].split, takes[0].label, suffix) as file:
            (_write_clips if expected.is_camera else _write_takes)(file, expected, takes)
        paths.append(Path(file.name))
    return paths


def create_file(folder: Path, label: str, suffix: str) -> BinaryIO:
    """Opens the first of circle-001.csv, circle-002.csv ... that does not exist yet."""
    stem = re.sub(r"\W+", "_", label).strip("_")[:40] or "recording"
    folder.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        try:
            return (folder / f"{stem}-{next(numbers):03}{suffix}").open("xb")
        except FileExistsError:
            continue


def _write_takes(file: BinaryIO, expected: Expected, takes: list[Recording]) -> None:
    file.write(head_text(expected, takes[0]).encode())
    for number, take in enumerate(takes, start=1):
        file.write(rows_text(take, number).encode())


def _write_clips(file: BinaryIO, expected: Expected, clips: list[Recording]) -> None:
    frame_labels = np.full(len(clips[0].values), "", dtype=object)
    for span in clips[0].labelled:
        frame_labels[span.start : span.end] = span.label
    np.savez_compressed(
        file,
        x=np.stack([clip.values for clip in clips]),
        y=np.array([clip.label or frame_labels.tolist() for clip in clips]),
        split=clips[0].split,
        rate_hz=expected.sensor.rate_hz,
    )
