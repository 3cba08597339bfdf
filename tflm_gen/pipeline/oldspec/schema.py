"""A whole spec."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr

from tflm_gen.errors import Key, Problem
from tflm_gen.frontend.section import ONE_OR_MORE, Label, Pin, Positive, Section
from tflm_gen.pipeline.boards import BOARDS, Board
from tflm_gen.pipeline.chips import CHIPS, Chip
from tflm_gen.pipeline.oldspec.decision import Decision, Vote
from tflm_gen.pipeline.oldspec.recordings import Recordings
from tflm_gen.pipeline.oldspec.sensor import Sensor
from tflm_gen.pipeline.oldspec.signal import Landmarks, Normalize, Trigger, Window
from tflm_gen.pipeline.oldspec.sinks import Collection, Sinks


@dataclass(frozen=True)
class Origin:
    """The file that a spec came from, and the line of each of its keys."""

    path: Path = Path("spec.yaml")
    lines: dict[Key, int] = field(default_factory=dict)

    def locate(self, problem: Problem) -> Problem:
        """Give a problem the line of its key or, if that is absent, of the section around it."""
        if problem.file:
            return problem
        places = (problem.key[:length] for length in range(len(problem.key), 0, -1))
        line = next((self.lines[place] for place in places if place in self.lines), 1)
        return replace(problem, file=str(self.path), line=line)


class Limits(Section):
    ram_kb: Positive | None = None
    """The most internal RAM that the models and the window may take."""
    flash_kb: Positive | None = None
    """The most flash that the models may take."""


class Goldens(Section):
    recordings: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Files or folders of recordings that serve as golden vectors too."""


class Spec(Section):
    """A gesture recognizer for tflm-gen to generate."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=32)
    """The prefix of every generated file and C name."""
    model: str
    """The .tflite file. Like every path, it is relative to the spec."""
    encoder: str | None = None
    """A model that turns each camera frame into an embedding; `model` then takes their window."""
    labels: tuple[Label, ...] = Field(default=(), max_length=1024)
    """The classes, in the order of the model's output."""
    board: str | None = None
    """A board preset, which sets the chip, its memory and the pins."""
    target: str | None = None
    """The chip, for a board that has no preset."""
    flash_mb: int | None = Field(default=None, ge=1, le=128)
    """The size of the flash, unless the board sets it."""
    psram_mb: int | None = Field(default=None, ge=0, le=64)
    """The size of the PSRAM, unless the board sets it."""
    button: Pin | None = None
    """The GPIO of an active-low button for collecting recordings, or `null` for none. By default,
    the board's."""
    safe_pins: Annotated[tuple[Pin, ...], ONE_OR_MORE] = ()
    """Strapping or flash-supply pins that your board boots with, wired as the spec has them."""
    engine: Literal["tflm", "compiled"] = "tflm"
    """`tflm` runs the model on esp-tflite-micro; `compiled` turns it into plain C."""
    sensor: Sensor | None = None
    """Where samples come from. Without it, the project is the model and its tests alone."""
    landmarks: Landmarks | None = None
    """Each sample is a hand's 21 (x, y) landmarks."""
    magnitude: dict[str, tuple[str, ...]] = Field(default_factory=dict, max_length=64)
    """More channels, by name, each the length of a vector of two or three of the sensor's."""
    window: Window = Field(default_factory=lambda: Window(size=1))
    """The stretch of samples that the model sees. Without it, each sample or frame on its own."""
    features: tuple[str, ...] = ()
    """What to compute for each channel of a window. Without it, the model takes the samples."""
    bands_hz: tuple[tuple[float, float], ...] = Field(default=(), max_length=64)
    """For the feature `band_power`, each band as [from, below]."""
    normalize: Normalize | None = None
    """(x - mean) / std, as in training."""
    decision: Decision = Field(default_factory=Decision)
    """How scores become events."""
    sinks: Sinks = Field(default_factory=Sinks)
    """Where events go, besides the callback and the console."""
    collection: Collection = Field(default_factory=Collection)
    """How the firmware records training data."""
    recordings: Recordings = Field(default_factory=Recordings)
    """What recorded files do not say about themselves."""
    budget: Limits = Field(default_factory=Limits)
    """Limits of your own, below the chip's."""
    golden: Goldens = Field(default_factory=Goldens)
    """More for the golden tests."""

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def origin(self) -> Origin:
        return self._origin

    def resolve(self, path: str) -> Path:
        """A path that the spec names. Either kind of slash works on every system."""
        return self.origin.path.parent / path.replace("\\", "/")

    @property
    def preset(self) -> Board | None:
        return BOARDS.get(self.board or "")

    @property
    def chip(self) -> Chip:
        return CHIPS[self.preset.chip if self.preset else self.target or ""]

    @property
    def holds_counts(self) -> bool:
        """Whether samples are 16-bit counts, as they are when every channel has a range."""
        if not (self.sensor and self.sensor.channels):
            return False
        return all(map(self.sensor.full_scale, self.sensor.channels))

    @property
    def capture_trigger(self) -> Trigger | None:
        """What starts a window while collecting: `window.trigger`, at `collection.trigger`."""
        trigger, threshold = self.window.trigger, self.collection.trigger
        if threshold is None:
            return trigger
        return (trigger or Trigger(threshold=threshold)).model_copy(update={"threshold": threshold})

    @property
    def vote(self) -> Vote:
        """`decision.vote`, with its default."""
        default = Vote(need=1, of=1) if self.window.trigger else Vote(need=2, of=3)
        return self.decision.vote or default
