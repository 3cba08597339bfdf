"""The sections that turn samples into a model's input."""

from typing import Annotated

from pydantic import Field

from tflm_gen.frontend.section import ONE_OR_MORE, Positive, Section

LANDMARK_VALUES = 42


class Trigger(Section):
    threshold: Positive
    """A window starts when a sample's summed absolute values, in the spec's units, rise above
    this."""
    before: int = Field(default=0, ge=0)
    """How many samples from before the trigger the window opens with."""
    channels: tuple[str, ...] = ()
    """The channels that are summed. By default, all."""


class Window(Section):
    size: int = Field(ge=1, le=16_384)
    """Samples in a window."""
    hop: int | None = Field(default=None, ge=1, le=65_535)
    """Samples between one sliding window and the next. By default, half a window."""
    trigger: Trigger | None = None
    """Take one window for each burst of motion, instead of sliding."""
    channels_first: bool = False
    """The model takes [channels, samples], as PyTorch's do, instead of [samples, channels]."""

    @property
    def step(self) -> int:
        """The hop, with its default."""
        return self.hop or max(1, self.size // 2)


class Normalize(Section):
    mean: Annotated[tuple[Annotated[float, Field(ge=-1e30, le=1e30)], ...], ONE_OR_MORE]
    """Subtracted from each channel or, with `features`, from each feature; or one for all."""
    std: Annotated[tuple[Positive, ...], ONE_OR_MORE]
    """What each is then divided by."""


class Landmarks(Section):
    directions: bool = False
    """Add the hand's two direction vectors to its 42 coordinates."""
    clip: bool = True
    """Clip coordinates to [0, 1] first."""
    smoothing: float = Field(default=0.5, ge=0, lt=1)
    """The previous frame's weight in a running average; 0 turns it off."""
    min_direction: float = Field(default=0.15, ge=0, le=1)
    """Reject a hand with a direction vector shorter than this; 0 rejects none."""
