"""Brings a recording to the spec's rate, as the firmware does its sensor's readings."""

import math
from dataclasses import replace

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.clock import RATE_TOLERANCE
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording, Span

_SLOWEST = 0.9
"""Of the spec's rate. A slower recording lacks movement that the chip would see."""


def at_spec_rate(
    take: Recording, rate: float | None, expected: Expected, notes: Notes
) -> Recording:
    """Resamples a recording from `rate`, which the file states or shows, to the spec's."""
    wanted = expected.sensor.rate_hz
    rate = rate or expected.given.rate_hz or wanted
    if expected.is_model_only or math.isclose(rate, wanted, rel_tol=RATE_TOLERANCE):
        return take
    if not _SLOWEST * wanted <= rate < math.inf or expected.is_camera or expected.is_landmarks:
        cause = f"recorded at {rate:.3g} Hz, which cannot be resampled to the spec's {wanted:g} Hz"
        key = spec_key("rate_hz", f"{wanted:g}")
        cure = f"correct `sensor.rate_hz` or, if a column of times misleads, set {key}"
        raise InputError(Problem(cause, cure, file=take.source))
    shown = round(rate, 1 if rate < 30 else 0)  # So that takes of nearly one rate share a note.
    cause = f"recorded at {shown:g} Hz, and resampled to the spec's {wanted:g} Hz"
    notes.add(
        take.source, cause, "correct `sensor.rate_hz` if the model was trained on it as it is"
    )
    values, ratio = resample(take.values, rate / wanted, expected.has_marked_takes), wanted / rate
    spans = (
        Span(span.label, round(span.start * ratio), min(round(span.end * ratio), len(values)))
        for span in take.spans
    )
    kept = tuple(span for span in spans if span.start < span.end)
    label = take.label or ("" if kept else take.spans[0].label)
    return replace(take, label=label, values=values, spans=kept)


def resample(values: Array, step: float, keeps_ends: bool = False) -> Array:
    """Resamples by averaging the old samples over each new one's time, which is `step` of theirs.

    With `keeps_ends`, the new samples lie about the first old one and on to the last.
    """
    edges = np.arange(int(len(values) / step + 0.01) + 1) * step
    if keeps_ends:
        margin, count = math.ceil(2 * step), math.ceil((len(values) - 1) / step - 0.01) + 1
        edges = margin + 0.5 + (np.arange(count + 1) - 0.5) * step
        values = np.pad(values, ((margin, margin), (0, 0)), "edge")
    times = np.arange(len(values) + 1)
    sums = (np.append(0, np.cumsum(column, dtype=np.float64)) for column in values.T)
    means = [np.diff(np.interp(edges, times, running)) / step for running in sums]
    return np.stack(means, axis=1).astype(np.float32)
