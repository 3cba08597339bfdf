"""The interface of the parts that the firmware drives: sensors, sinks, the button and the board."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from tflm_gen.errors import Key
from tflm_gen.pipeline.part import Part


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


class Dependency(NamedTuple):
    """A component from Espressif's registry."""

    name: str
    version: str
    reason: str = ""
    condition: str = ""


class Device(Part):
    """A `.Kconfig` file among its sources joins the menu. Each C file may define
    `esp_err_t tg_<file>_start(const tg_firmware_options_t *options)`."""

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
    """Its C defines `void tg_<name>_send(const tg_result_t *result, const char *json)` and, if it
    needs them, `void tg_<name>_poll(void)` and `uint64_t tg_<name>_dropped(void)`."""
