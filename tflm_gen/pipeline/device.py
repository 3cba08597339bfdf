"""The interface of the parts that the firmware drives: sensors, sinks and collection mode."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from tflm_gen.errors import Key
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.spec import Spec


class AtReset(Enum):
    """What the circuit outside does to a pin while the chip resets."""

    NOTHING = auto()
    PULL_UP = auto()
    """There is a resistor to the supply."""
    MAY_BE_HIGH = auto()
    MAY_BE_LOW = auto()
    MAY_BE_EITHER = auto()


@dataclass(frozen=True)
class Connection:
    signal: str
    pin: int
    key: Key
    """Where the spec names the pin; ("board",) when the preset does."""
    is_output: bool = True
    at_reset: AtReset = AtReset.NOTHING
    start_level: bool | None = None
    """For a plain output, the level that the firmware gives it at the start."""
    is_button: bool = False


def button_connection(spec: Spec, signal: str, pin: int, key: Key) -> Connection:
    # A pin that is only an input has no pull-up of its own.
    at_reset = AtReset.PULL_UP if pin in spec.chip.pins.input_only else AtReset.NOTHING
    return Connection(signal, pin, key, is_output=False, at_reset=at_reset, is_button=True)


class Dependency(NamedTuple):
    """A component from Espressif's registry."""

    name: str
    version: str
    reason: str = ""
    condition: str = ""


class Device(Part):
    """A part of the firmware, with its pins, ESP-IDF components, tasks and memory."""

    requires: tuple[str, ...] = ()
    """Components of ESP-IDF."""
    dependencies: tuple[Dependency, ...] = ()
    stack_bytes: ClassVar[dict[str, int]] = {}
    """Of the tasks that it needs, by name."""
    flash_bytes = 0
    static_bytes = 0
    """The part of `ram_bytes` that the linker places."""
    psram_bytes = 0
    load = ""
    """The name of what takes its RAM, for messages."""

    def connections(self) -> Iterator[Connection]:
        """The pins that it uses."""
        yield from ()


class Sink(Device):
    """A device that takes events. The manual lists the functions of its C."""
