"""Where events go besides the callback, and how recordings are collected."""

from typing import Literal

from pydantic import Field

from tflm_gen.frontend.section import Label, Pin, Positive, Section


class GpioAction(Section):
    label: Label
    """The gesture."""
    pin: Pin
    """The GPIO that it drives."""
    action: Literal["high", "low", "toggle", "pulse"]
    """What happens to the pin. A pulse leaves the idle level and comes back."""
    pulse_ms: int = Field(default=200, ge=1, le=3_600_000)
    """How long a pulse lasts."""
    idle: Literal["low", "high"] | None = None
    """The pin's level from start-up until its first gesture. By default, low."""


class Mqtt(Section):
    topic: str = Field(min_length=1, max_length=255)
    """Where events are published. The broker and all credentials are set in menuconfig."""
    max_age_ms: int = Field(default=1000, ge=10, le=3_600_000)
    """An event that could not be sent within this time is dropped, never sent late."""


class Sinks(Section):
    gpio: tuple[GpioAction, ...] = ()
    """Pins that gestures drive."""
    mqtt: Mqtt | None = None
    """Publish events over Wi-Fi."""


class Collection(Section):
    trigger: Positive | None = None
    """While collecting, a window starts when a sample's summed absolute values rise above this.
    Without it, a window starts as its own trigger says, or else at once."""
