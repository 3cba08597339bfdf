"""The `window` section: when a window is complete, and which samples it holds."""

from typing import Literal

from pydantic import Field

from tflm_gen.frontend.section import Milliseconds, Pin, Positive, Section

MOST_SAMPLES = 16_384


class Trigger(Section):
    threshold: Positive
    """A take starts when a sample's summed absolute values, in the spec's units, rise above
    this."""
    before: int = Field(default=0, ge=0)
    """How many samples from before the trigger the take opens with."""
    channels: tuple[str, ...] = ()
    """The channels that are summed. By default, all."""
    scaled: bool = False
    """Sum the values as `normalize` leaves them, and not in the spec's units."""
    hold_off_ms: Milliseconds = 0
    """No take starts for this long after one has ended."""


class Button(Section):
    pin: Pin | None = None
    """The GPIO that it pulls low. By default, the board's button."""
    start: Literal["press", "release"] = "press"
    """When the take starts."""


class Quiet(Section):
    ms: int = Field(ge=1, le=60_000)
    """How long the quiet lasts. It is part of the take."""
    threshold: Positive | None = None
    """A sample is quiet unless its summed absolute values are above this. By default, the
    trigger's."""
    channels: tuple[str, ...] = ()
    """The channels that are summed. By default, the trigger's, or all."""


class WindowSettings(Section):
    size: int = Field(ge=1, le=MOST_SAMPLES)
    """Samples in a window."""
    hop: int | None = Field(default=None, ge=1, le=65_535)
    """Samples between one sliding window and the next. By default, half a window."""
    incremental: bool = True
    """Under `engine: compiled`, keep the results that overlapping windows share, where that saves
    a quarter of the model's time and fits the RAM."""
    zero_start: int | None = Field(default=None, ge=1)
    """Start from a window of zeros, and classify it after this many samples."""
    trigger: Trigger | None = None
    """Take one window for each burst of motion, instead of sliding."""
    button: Button | None = None
    """Take one window for each press of a button, instead of sliding."""
    fit: Literal["resample", "pad_edge", "pad_zero"] | None = None
    """How a take of any length becomes a window. Without `trigger` or `button`, the application
    marks each take."""
    length: int | None = Field(default=None, ge=1, le=MOST_SAMPLES)
    """With `fit`: a take ends after this many samples."""
    quiet: Quiet | None = None
    """With `fit`: a take ends when its movement has stopped."""
    shortest: int = Field(default=1, ge=1, le=MOST_SAMPLES)
    """With `fit`: a take of fewer samples is reported, and not classified."""
    longest: int | None = Field(default=None, ge=1, le=MOST_SAMPLES)
    """With `fit`: a take of more samples is reported, and not classified. By default, ten seconds
    up to 2,000 samples, and at least two windows."""
    channels_first: bool = False
    """The model takes [channels, samples], as PyTorch's do, instead of [samples, channels]."""

    @property
    def step(self) -> int:
        """The hop, with its default."""
        return self.hop or max(1, self.size // 2)

    @property
    def slides(self) -> bool:
        """Whether windows come at every hop, and not one for each take."""
        return not (self.trigger or self.is_marked)

    @property
    def is_marked(self) -> bool:
        """Whether a button or the application starts each take."""
        return bool(self.button or self.fit) and not self.trigger

    @property
    def first(self) -> int:
        """How many samples the first window needs."""
        return self.shortest if self.fit else self.zero_start or self.size

    @property
    def count(self) -> int | None:
        """How many samples end a take, if any number does."""
        return self.length if self.fit else self.size

    def most_samples(self, rate_hz: float) -> int:
        """The most samples that a window is made from."""
        usual = min(max(2 * self.size, min(round(10 * rate_hz), 2000)), MOST_SAMPLES)
        return self.count or self.longest or usual

    def trigger_at(self, threshold: float | None) -> Trigger | None:
        """The trigger with another threshold, if one is given."""
        if threshold is None or self.is_marked:
            return self.trigger
        trigger = self.trigger or Trigger(threshold=threshold)
        return trigger.model_copy(update={"threshold": threshold})


class WindowKeys(Section):
    window: WindowSettings = Field(default_factory=lambda: WindowSettings(size=1))
    """The stretch of samples that the model sees. Without it, each sample or frame on its own."""
