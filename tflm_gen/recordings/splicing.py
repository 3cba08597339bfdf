"""Joins single takes into a continuous recording, in which a vote can be tried."""

from collections.abc import Sequence

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import Expected, check_recording, expected_by
from tflm_gen.recordings.recording import Recording, Span


def splice(
    spec: Spec, takes: Sequence[Recording], pause_s: float | None = None, seed: int = 0
) -> Recording:
    """The takes in random order, with a made-up pause before each and after the last.

    A pause lasts from `pause_s` to twice that, by default from one window to two. In it, the sensor
    goes smoothly from one take's last pose to the next one's first.
    """
    expected, random = expected_by(spec), np.random.default_rng(seed)
    for take in takes:
        check_recording(expected, take)
    if not (takes and all(len(take.values) for take in takes) and (pause_s or 0) >= 0):
        raise InputError(
            Problem(
                "there is nothing to splice", "give takes with samples, and a pause of 0 s or more"
            )
        )
    pause = expected.size if pause_s is None else max(1, round(pause_s * expected.sensor.rate_hz))
    shuffled = [takes[index] for index in random.permutation(len(takes))]
    parts, spans, start, last = [], [], 0, shuffled[0].values[0]
    for take in shuffled:
        gap = held_still(expected, last, take.values[0], random.integers(pause, 2 * pause + 1))
        start += len(gap)
        spans += [Span(span.label, start + span.start, start + span.end) for span in take.labelled]
        parts += [gap, take.values]
        start, last = start + len(take.values), take.values[-1]
    values = np.concatenate([*parts, held_still(expected, last, last, 2 * pause)])
    people, splits = {take.person for take in takes}, {take.split for take in takes}
    return Recording(
        "",
        values,
        "spliced",
        splits.pop() if len(splits) == 1 else "",
        tuple(spans),
        is_calibrated=all(take.is_calibrated for take in takes),
        person=people.pop() if len(people) == 1 else "",
    )


def held_still(expected: Expected, first: Array, last: Array, count: int | np.integer) -> Array:
    """Samples that go evenly from one to another, but with no rate of turn."""
    between = np.linspace(first, last, int(count))
    if not expected.is_camera:
        between[:, [channel.startswith("gyro_") for channel in expected.channels]] = 0
    return between.astype(np.uint8 if expected.is_camera else np.float32)
