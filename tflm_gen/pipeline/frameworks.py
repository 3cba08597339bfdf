"""What the generated C is built with: ESP-IDF, or the Arduino core for the ESP32."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Framework:
    """Its files are printed by the module of `project/render/` that `module` names."""

    name: str
    module: str
    title: str
    next_step: str
    """What to do with a new project."""
    flags: tuple[str, ...]
    """Those of its compiler's flags that change the code."""
    baud_cure: str
    """How to set the console to {baud}."""
    input_setting: str
    """What lets the firmware {NAME} read the console."""
    default_engine: str = "tflm"
    refused_engines: Mapping[str, str] = field(default_factory=dict)
    """Each with the reason."""
    ports: Mapping[str, str] | None = None
    """For the parts' C under idf/, the templates that take its place. A part with any other is
    refused. None if that C is built as it is."""
    source_folder: str = ""
    """One folder for the files of all components, if they do not keep their own."""
    most_static_kb: int = 96
    """Of arenas and window. Much more does not link on the ESP32."""
    reserved_kb: int = 0
    """The RAM that it takes beyond ESP-IDF's."""
    block_kb: Mapping[str, int] = field(default_factory=dict)
    """By chip, the longest stretch of the heap, where it is shorter than under ESP-IDF."""
    chip_notes: Mapping[str, str] = field(default_factory=dict)

    def path(self, path: str) -> str:
        """Where a file goes, given the path that it has among ESP-IDF's components."""
        if not self.source_folder:
            return path
        return re.sub(r"^components/.*/", f"{self.source_folder}/", path)


_ESP_IDF = Framework(
    "esp-idf",
    module="esp_idf",
    title="ESP-IDF",
    next_step="`idf.py build` in there",
    flags=("-O2",),
    baud_cure="add CONFIG_ESP_CONSOLE_UART_CUSTOM=y and CONFIG_ESP_CONSOLE_UART_BAUDRATE={baud} to "
    "sdkconfig.user, delete sdkconfig",
    input_setting="{NAME}_CONSOLE_INPUT",
)

_NOT_READY_BUILT = (
    "The Arduino core comes without ready-built libraries for this chip: build with pioarduino, "
    "or with the core as a component of ESP-IDF."
)
_ARDUINO = Framework(
    "arduino",
    module="arduino",
    title="Arduino",
    next_step="install the library as its README.md says",
    flags=(
        *("-Os", "-freorder-blocks", "-fstack-protector", "-fstrict-volatile-bitfields"),
        *("-fno-jump-tables", "-fno-tree-switch-conversion"),
    ),
    baud_cure="call Serial.begin({baud}) in the sketch",
    input_setting="the option reads_console",
    default_engine="compiled",
    refused_engines={
        "tflm": "the Arduino core has no esp-tflite-micro before 3.0, and since then whichever "
        "was newest at each release, while the arena's size and the model's rewrites hold for one "
        "version only"
    },
    ports={"idf/tg_i2c.c": "arduino/firmware/tg_wire.cpp"},
    source_folder="src",
    # On the ESP32 the core sets 55 KB aside for Bluetooth, which leaves 121 KB to all static data.
    most_static_kb=40,
    reserved_kb=16,
    block_kb={"esp32": 108},
    chip_notes=dict.fromkeys(("esp32c2", "esp32c61"), _NOT_READY_BUILT),
)

FRAMEWORKS = {each.name: each for each in (_ESP_IDF, _ARDUINO)}
