"""The samples of the golden tests. They depend on the spec, and never on the model."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.activity import Activity
from tflm_gen.pipeline.stages.frame import rgb565
from tflm_gen.verify.golden.noise import TURN, noise, wave

_MOST_WINDOWS = 64  # in the whole stream
_MOST_VALUES = 1 << 18  # in all of its windows
_LARGE_WINDOW = 4096  # values; for a larger one, flash allows only a few vectors
_ZERO_START_HOPS = 4
_FLOAT_RANGE = 4.0  # for channels that have none
_PAN = 5  # pixels that the picture moves in each frame


@dataclass(frozen=True)
class Stretch:
    """A run of the circular track's samples, which a test pushes after a restart."""

    name: str
    first: int
    length: int

    def places(self, count: int) -> Array:
        return (self.first + np.arange(self.length)) % count


@dataclass(frozen=True)
class Track:
    """All golden samples as one circular sequence, and the runs of it that the tests push."""

    values: Array
    """The samples in the spec's units, for the reference."""
    table: Array
    """The samples as the chip takes them. Sample t starts at t * stride."""
    stride: int
    stretches: list[Stretch]
    """The last window of each is a golden vector."""


def make_track(pipeline: Pipeline, recorded: dict[str, Array]) -> Track:
    """Makes the golden samples. `recorded` holds more windows, by name, in the spec's units."""
    spec, sample = pipeline.spec, pipeline.sample
    if sample.pixels:
        return _camera_track(pipeline)
    window = spec.window
    made = _hands(spec) if spec.landmarks else _motions(pipeline, window.size)
    if window.size * sample.size > _LARGE_WINDOW:
        made = {name: made[name] for name in list(made)[1:3]}
    if window.fit:
        lengths = zip(made, _take_lengths(pipeline), strict=False)
        made = {name: _motions(pipeline, length)[name] for name, length in lengths}
    if not window.slides:
        made = {name: _as_take(pipeline, motion) for name, motion in made.items()}
    if rise := pipeline.window.takes.rise:
        still = np.tile(rise.centres * sample.units, (3, 1))
        recorded = {name: np.concatenate([still, take]) for name, take in recorded.items()}
    parts = made | recorded
    values = np.concatenate(list(parts.values()))
    table = sample.stored(values)
    ends = np.cumsum([len(part) for part in parts.values()]).tolist()
    # Each starts before its window does, so that the ring has wrapped by the end. Where the ring
    # starts as zeros, some are still in it.
    sliding = window.first + window.step * (_ZERO_START_HOPS if window.zero_start else 1)
    counts = (sliding if window.slides else len(part) for part in parts.values())
    stretches = [
        Stretch(name, (end - length) % len(values), length)
        for name, end, length in zip(parts, ends, counts, strict=True)
    ]
    stretches.append(_whole_stream(pipeline, len(values)))
    return Track(table * sample.units, table.ravel(), table.shape[1], stretches)


def _whole_stream(pipeline: Pipeline, count: int) -> Stretch:
    window, sample = pipeline.spec.window, pipeline.sample
    if window.is_marked:
        return Stretch("longest take", count // 3, pipeline.window.takes.longest)
    if window.trigger:
        return Stretch("whole stream", 0, count)
    most = min(_MOST_WINDOWS, _MOST_VALUES // (window.size * sample.size))
    hops = max(min((count - window.size) // window.step, most - 1), 2)
    # From part way in, so that its windows are not those of the other stretches.
    return Stretch("whole stream", window.size // 3, window.first + window.step * hops)


def _take_lengths(pipeline: Pipeline) -> list[int]:
    """The length of each take's movement: below, at and above the window's, where allowed."""
    window, takes = pipeline.spec.window, pipeline.window.takes
    lengths = np.array([0, 1.7, 0.6, 1, 1.3, 2.1]) * window.size
    whole = lengths.clip(takes.least_samples, takes.longest).astype(int)
    return [max(1, length - takes.quiet_samples) for length in whole.tolist()]


def _full_scales(sample: Signal) -> Array:
    return sample.units * (sample.full_scales if sample.is_counts else _FLOAT_RANGE)


def _motions(pipeline: Pipeline, size: int) -> dict[str, Array]:
    """A window of each synthetic motion, by name. Amplitudes are fractions of full scale."""
    spec, sample = pipeline.spec, pipeline.sample
    assert spec.sensor
    full_scales = _full_scales(sample)
    time, channel = np.arange(size)[:, None], np.arange(len(full_scales))
    gravity = spec.sensor.accel.one_g if spec.sensor.accel else 0
    rest = gravity * np.array([name == "accel_z" for name in spec.sensor.channels])

    def cycles(hz: float) -> Array:
        """A wave of about `hz`, with each channel a quarter turn after the last."""
        assert spec.sensor
        step = min(max(int(TURN * hz / spec.sensor.rate_hz), TURN // size), TURN // 5)
        return wave(time * step + channel * TURN // 4) / (1 + channel % 3 // 2 * 4)

    def moving(name: str, motion: Array, jitter: float) -> Array:
        return np.asarray(rest + full_scales * (motion + jitter * noise(name, size, len(channel))))

    fade = np.maximum(0, 1 - np.abs(time - size // 3) / max(1, size // 6))
    highest = np.where(channel % 3 == 0, time * 8 // size % 3 != 1, channel % 3 == 1)
    return {
        "silence": np.zeros((size, len(channel))),
        "full scale": np.where(highest, 1, -1) * full_scales,
        "swing": moving("swing", cycles(1.1) / 6, 0.004),
        "shake": moving("shake", cycles(8) / 3, 0.01),
        "rest": moving("rest", np.zeros(1), 0.0005),
        "jolt": moving("jolt", cycles(3) * fade * 1.2, 0.002),
    }


def _as_take(pipeline: Pipeline, motion: Array) -> Array:
    """The motion, with a start that only just passes any trigger and with what ends the take."""
    window, takes, sample = pipeline.spec.window, pipeline.window.takes, pipeline.sample
    motion = np.resize(motion, (window.count or len(motion), sample.size))
    if takes.movement:
        under, over = _either_side(takes.movement)
        motion = np.concatenate([motion[:-1], [over], [under] * takes.quiet_samples])
    if not (window.trigger and takes.rise):
        return motion
    (under, over), before = _either_side(takes.rise), window.trigger.before
    still = takes.rise.centres * sample.units
    lead = still + (under - still) * np.abs(noise("before", before + 3, 1))
    lead[-1] = under
    return np.concatenate([lead, [over], motion[before + 1 :]])


def _either_side(activity: Activity) -> tuple[Array, Array]:
    """A sample just under its threshold, and one just over it."""
    sample, weights = activity.sample, activity.weights / activity.sample.units
    shares = _full_scales(sample) * (weights > 0)
    at = shares * activity.threshold / (shares @ weights) * (-1) ** np.arange(len(shares))
    margin = at / 100 + np.sign(at) * sample.units * sample.is_counts
    centres = activity.centres * sample.units
    return centres + at - margin, centres + at + margin


def _hands(spec: Spec) -> dict[str, Array]:
    """Poses that are held long enough to win a vote."""
    frames = max(spec.window.size, min(spec.vote.of + 1, 8))
    nobody = np.zeros((frames, 42))
    edge_on = _hand("edge on", frames, 0.2).reshape(frames, 21, 2)
    edge_on[:, 17] = edge_on[:, 5] + 0.02
    return {
        "no hand": nobody,
        "past the edge": _hand("past the edge", frames, 0.6),
        **{f"pose {pose}": _hand(f"pose {pose}", frames, 0.08 * pose) for pose in (1, 2, 3)},
        "edge on": edge_on.reshape(frames, 42),
    }


def _hand(name: str, frames: int, size: float) -> Array:
    """Five fingers that fan out from the wrist, each stretched or curled, with a tremor."""
    finger, joint = np.arange(5)[:, None], np.arange(4)
    angle = (noise(name, 1) / 8 + (finger - 2) / 16) * TURN
    reach = size * (0.6 + joint * np.where(noise(f"{name} curl", 5, 1) > 0, 0.2, -0.08))
    fingers = np.stack([reach * wave(angle), -reach * wave(angle + TURN // 4)], -1)
    points = np.concatenate([[0, 0], fingers.ravel()]) + np.tile([0.5, 0.6], 21)
    return np.asarray(points + noise(f"{name} tremor", frames, 42) * size / 100)


def _camera_track(pipeline: Pipeline) -> Track:
    """A picture that pans, so that the frames overlap in flash."""
    spec, sample = pipeline.spec, pipeline.sample
    rows, columns, colours = sample.shape
    count = spec.window.size + min(2 * spec.window.step, 8)
    place = np.arange(rows * columns + (count - 1) * _PAN)[:, None]
    across = wave(place * TURN // columns + np.arange(colours) * TURN // 8)
    brightness = across * wave(place * TURN // (rows * columns)) + noise("grain", len(place), 3) / 8
    strip = (128 + 150 * brightness).clip(0, 255).astype(np.uint8)
    frames = [strip[frame * _PAN :][: rows * columns] for frame in range(count)]
    whole = Stretch("whole stream", 0, spec.window.size + 2 * spec.window.step)
    return Track(
        np.reshape(frames, (count, rows, columns, colours)),
        rgb565(strip).ravel(),
        2 * _PAN,
        [whole],
    )
