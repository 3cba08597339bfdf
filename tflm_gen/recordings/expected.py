"""What a spec expects of a recording."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tflm_gen.errors import InputError, Problem, suggest
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.recordings_keys import Recordings
from tflm_gen.pipeline.sensors.source import Sensor
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.landmarks import HAND
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.labels import named_label
from tflm_gen.recordings.recording import BACKGROUND, Recording
from tflm_gen.recordings.spelling import MOTION, parse_name

LANDMARK_CHANNELS = tuple(HAND.names)

_FEWEST_FLAT_SAMPLES = 8
_MOST_SAMPLE_CELLS = 24


@dataclass(frozen=True)
class Expected:
    sensor: Sensor
    channels: tuple[str, ...]
    """Empty for a camera."""
    size: int
    """Samples in a window."""
    labels: tuple[str, ...]
    sample_shape: tuple[int, ...]
    given: Recordings
    """What the spec says that the files hold."""
    has_marked_takes: bool = False
    """Each recording is one take of any length, from its first sample to its last."""
    fits_takes: bool = False
    """A take of any length is fitted to the window."""
    has_whole_takes: bool = False
    """Takes are fitted or marked, so it matters where each one starts and ends."""

    def is_flat_take(self, samples: float) -> bool:
        """Whether a row may hold this many samples, and is too long to be one with spare cells."""
        is_long = samples >= _FEWEST_FLAT_SAMPLES and samples * self.width > _MOST_SAMPLE_CELLS
        return samples == self.size or (self.fits_takes and is_long and samples % 1 == 0)

    @cached_property
    def background(self) -> tuple[str, ...]:
        """The labels of recordings with no gesture, for which the model has no class."""
        names = dict.fromkeys((BACKGROUND, *self.given.background))
        return tuple(name for name in names if not named_label(name, self.labels))

    @property
    def known_labels(self) -> tuple[str, ...]:
        return *self.labels, *self.background

    def label_named(self, text: str) -> str | None:
        """The model's label that `text` spells, or else the background's."""
        return named_label(text, self.labels) or named_label(text, self.background)

    def label_cure(self, text: str) -> str:
        """What to do about a label that is not known."""
        cure = suggest(text, self.known_labels)
        key = spec_key("background", f"[{text}]")
        return cure if cure.endswith("?") else f"{cure} or, if it is no gesture, add {key}"

    def of_sensor(self, sensor: str) -> "Expected":
        """A copy with only the channels of one sensor, such as "gyro", if the spec has any."""
        held = tuple(c for c in self.channels if sensor and parse_name(c).sensor == sensor)
        return replace(self, channels=held or self.channels)

    @property
    def width(self) -> int:
        return len(self.channels)

    @property
    def is_camera(self) -> bool:
        return len(self.sample_shape) > 1

    @property
    def is_landmarks(self) -> bool:
        return self.channels == LANDMARK_CHANNELS

    @property
    def is_model_only(self) -> bool:
        """The spec has no sensor, so the channels' names and the rate are placeholders."""
        return not self.sensor.model_fields_set

    @cached_property
    def kinds(self) -> set[str]:
        """The sensors that the channels' names speak of, such as "accel"."""
        return {parse_name(channel).sensor for channel in self.channels} & MOTION.keys()


def expected_by(spec: Spec) -> Expected:
    if not spec.sensor:
        problem = Problem("recordings need a sensor", "add `sensor` and `window`", key=("sensor",))
        raise InputError(spec.origin.locate(problem))
    channels = LANDMARK_CHANNELS if spec.landmarks else spec.sensor.channels
    shape = Pipeline(spec).sample.shape
    is_marked, fits = spec.window.is_marked, bool(spec.window.fit)
    return Expected(
        spec.sensor,
        channels,
        spec.window.size,
        spec.labels,
        shape,
        spec.recordings,
        has_marked_takes=is_marked and fits,
        fits_takes=fits,
        has_whole_takes=is_marked or fits,
    )


def check_recording(expected: Expected, recording: Recording) -> None:
    """Refuses a recording that a script made for some other spec."""
    values, place = recording.values, recording.source
    if not isinstance(values, np.ndarray):
        cause = f"a recording's values are a {type(values).__name__}"
        raise InputError(Problem(cause, "give a NumPy array", file=place))
    for span in recording.labelled:
        if span.label not in expected.known_labels:
            cause = f"{span.label!r} is not one of the spec's labels"
            raise InputError(Problem(cause, expected.label_cure(str(span.label)), file=place))
    is_sound = values.dtype == np.uint8 or (not expected.is_camera and np.isfinite(values).all())
    if values.shape[1:] != expected.sample_shape or not is_sound:
        cause = f"a recording's values are {list(values.shape)} of {values.dtype}"
        shape = ", ".join(map(str, expected.sample_shape))
        kind = "uint8" if expected.is_camera else "finite numbers"
        raise InputError(Problem(cause, f"give [samples, {shape}] of {kind}", file=place))


def sensor_ranges(sensor: Sensor) -> dict[str, float]:
    """The ranges that a spec sets, under their names in our own files."""
    ranges = {
        "accel_range_g": sensor.accel and sensor.accel.range_g,
        "gyro_range_dps": sensor.gyro and sensor.gyro.range_dps,
        "range": sensor.range,
    }
    return {key: value for key, value in ranges.items() if value}


def channel_unit(sensor: Sensor, channel: str) -> str | None:
    section = sensor.section_of(channel)
    return section.unit if section else None
