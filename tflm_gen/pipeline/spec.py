"""The keys that every spec has. `schema.py` adds those of the sensors, stages and sinks."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PrivateAttr, model_validator

from tflm_gen.errors import Key, Problem
from tflm_gen.frontend.section import ONE_OR_MORE, Label, Pin, Positive, Section
from tflm_gen.pipeline.boards import BOARDS, Board
from tflm_gen.pipeline.chips import CHIPS, Chip
from tflm_gen.pipeline.frameworks import FRAMEWORKS, Framework
from tflm_gen.pipeline.recordings_keys import Recordings
from tflm_gen.pipeline.stages.decision_keys import DecisionSettings, Vote

if TYPE_CHECKING:
    from tflm_gen.pipeline.calibration import CalibrationSettings
    from tflm_gen.pipeline.collection import CollectionSettings
    from tflm_gen.pipeline.sensors.source import Sensor
    from tflm_gen.pipeline.stages.landmarks import LandmarkSettings
    from tflm_gen.pipeline.stages.window_keys import Trigger, WindowSettings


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


Bounded = Annotated[float, Field(ge=-1e30, le=1e30)]


class Limits(Section):
    ram_kb: Positive | None = None
    """The most internal RAM that the models and the window may take."""
    flash_kb: Positive | None = None
    """The most flash that the models may take."""


class Goldens(Section):
    recordings: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Files or folders of recordings that serve as golden vectors too."""


class ToolKeys(Section):
    input_range: tuple[Bounded, Bounded] | None = None
    """Without a sensor: the lowest and the highest value of a float input. Without an FPU, the
    `compiled` engine may then choose faster arithmetic."""
    recordings: Recordings = Field(default_factory=Recordings)
    """What recorded files do not say about themselves."""
    budget: Limits = Field(default_factory=Limits)
    """Limits of your own, below the chip's."""
    golden: Goldens = Field(default_factory=Goldens)
    """More for the golden tests."""


class Spec(Section):
    """A gesture recognizer for tflm-gen to generate."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=32)
    """The prefix of every generated file and C name."""
    model: str
    """The .tflite file, or a C array of its bytes. Like every path, it is relative to the spec."""
    labels: tuple[Label, ...] = Field(default=(), max_length=1024)
    """The classes, in the order of the model's output."""
    board: str | None = None
    """A board preset, which sets the chip, its memory and the pins."""
    target: str | None = None
    """The chip, for a board that has no preset."""
    flash_mb: int | None = Field(default=None, ge=1, le=128)
    """The size of the flash, unless the board sets it."""
    ota: bool = False
    """Whether the partition table has two slots for updates over the air, which then fill the
    flash. The board or `flash_mb` must give its size."""
    psram_mb: int | None = Field(default=None, ge=0, le=64)
    """The size of the PSRAM, unless the board sets it."""
    safe_pins: Annotated[tuple[Pin, ...], ONE_OR_MORE] = ()
    """Strapping or flash-supply pins that your board boots with, wired as the spec has them."""
    framework: Literal["esp-idf", "arduino"] = "esp-idf"
    """`esp-idf` gives a project; `arduino` gives a library for the Arduino IDE and PlatformIO."""
    engine: Literal["tflm", "compiled"] = "tflm"
    """`tflm` runs the model on esp-tflite-micro; `compiled` turns it into plain C, and is the
    default and the only choice for `arduino`."""

    if TYPE_CHECKING:  # The parts' keys that are read outside their own modules.
        sensor: Sensor | None
        calibration: CalibrationSettings | None
        encoder: str | None
        landmarks: LandmarkSettings | None
        window: WindowSettings
        features: tuple[str, ...]
        bands_hz: tuple[tuple[float, float], ...]
        decision: DecisionSettings
        sinks: Section
        collection: CollectionSettings
        recordings: Recordings
        input_range: tuple[float, float] | None
        budget: Limits
        golden: Goldens

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @model_validator(mode="before")
    @classmethod
    def _with_default_engine(cls, keys: Any) -> Any:
        framework = FRAMEWORKS.get(str(keys.get("framework"))) if isinstance(keys, dict) else None
        return {"engine": framework.default_engine, **keys} if framework else keys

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
    def platform(self) -> Framework:
        return FRAMEWORKS[self.framework]

    @property
    def chip(self) -> Chip:
        return CHIPS[self.preset.chip if self.preset else self.target or ""]

    @property
    def psram_size_mb(self) -> int:
        return self.preset.psram_mb if self.psram_mb is None and self.preset else self.psram_mb or 0

    @property
    def has_octal_psram(self) -> bool:
        """Whether the PSRAM is octal. Espressif's S3 modules are quad up to 2 MB, and octal from
        8."""
        if self.preset and self.preset.psram_mb:
            return self.preset.octal_psram
        return bool(self.chip.pins.octal_psram) and self.psram_size_mb >= 8

    def is_gesture(self, label: str) -> bool:
        """Whether it is one of the model's labels, and raises events."""
        return label in self.labels and label not in self.decision.background

    @property
    def gestures(self) -> list[str]:
        return list(filter(self.is_gesture, self.labels))

    def deciding(self, **keys: object) -> "Spec":
        """The spec with other values for some keys of `decision`."""
        return self.model_copy(update={"decision": self.decision.model_copy(update=keys)})

    def is_given(self, key: str) -> bool:
        return key in self.model_fields_set and getattr(self, key) is not None

    @property
    def capture_trigger(self) -> "Trigger | None":
        """What starts a window while collecting: `window.trigger`, at `collection.trigger`."""
        return self.window.trigger_at(self.collection.trigger)

    @property
    def vote(self) -> Vote:
        """`decision.vote`, with its default."""
        default = (
            Vote(need=2, of=3)
            if self.window.slides and self.decision.average == 1
            else Vote(need=1, of=1)
        )
        return self.decision.vote or default
