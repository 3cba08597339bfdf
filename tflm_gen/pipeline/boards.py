"""Presets for boards. Buttons are active low.

A flash size above the true one stops the boot, so a board that is built in several sizes has the
smallest.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeldPin:
    """A pin that must be driven before the sensor answers."""

    pin: int
    level: int
    purpose: str


@dataclass(frozen=True)
class CameraWiring:
    xclk: int
    sda: int
    scl: int
    data: tuple[int, ...]
    """D0 to D7."""
    vsync: int
    href: int
    pclk: int
    power_down: int | None = None
    reset: int | None = None
    clock_mhz: int = 20
    flip: bool | None = None
    """Whether the picture needs a vertical flip to stand upright; None if the sensor decides."""


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    chip: str
    flash_mb: int
    psram_mb: int = 0
    octal_psram: bool = False
    sda: int | None = None
    scl: int | None = None
    button: int | None = None
    held_pins: tuple[HeldPin, ...] = ()
    camera: CameraWiring | None = None
    sdkconfig: tuple[str, ...] = ()


BOARDS = {
    board.name: board
    for board in (
        Board(
            "esp-sensairshuttle",
            "Espressif ESP-SensairShuttle, with its BMI270 daughterboard",
            "esp32c5",
            flash_mb=8,
            psram_mb=8,
            sda=2,
            scl=3,
            button=28,
            held_pins=(HeldPin(9, 0, "BMI270 address select (SDO)"),),
        ),
        Board(
            "esp-spot-s3",
            "Espressif ESP-SPOT S3, with a BMI270",
            "esp32s3",
            flash_mb=8,
            psram_mb=8,
            octal_psram=True,
            sda=2,
            scl=1,
            button=0,
            held_pins=(HeldPin(4, 1, "power latch"), HeldPin(6, 1, "peripheral power")),
        ),
        Board(
            "esp-spot-c5",
            "Espressif ESP-SPOT C5, with a BMI270",
            "esp32c5",
            flash_mb=8,
            psram_mb=8,
            sda=25,
            scl=26,
            button=28,
            held_pins=(HeldPin(2, 1, "power latch"), HeldPin(0, 1, "peripheral power")),
        ),
        Board(
            "esp-vocat",
            "Espressif ESP-VoCat (EchoEar), with a BMI270",
            "esp32s3",
            flash_mb=16,
            psram_mb=16,
            octal_psram=True,
            sda=2,
            scl=1,
            button=0,
        ),
        Board(
            "m5stack-cores3",
            "M5Stack CoreS3, with a BMI270",
            "esp32s3",
            flash_mb=16,
            psram_mb=8,
            sda=12,
            scl=11,
        ),
        Board(
            "m5stack-atoms3r",
            "M5Stack AtomS3R, with a BMI270",
            "esp32s3",
            flash_mb=8,
            psram_mb=8,
            octal_psram=True,
            sda=45,
            scl=0,
            button=41,
        ),
        Board(
            "m5stack-tab5",
            "M5Stack Tab5, with a BMI270",
            "esp32p4",
            flash_mb=16,
            psram_mb=32,
            sda=31,
            scl=32,
            sdkconfig=("CONFIG_ESP32P4_SELECTS_REV_LESS_V3=y",),
        ),
        Board(
            "esp32-s3-eye",
            "Espressif ESP32-S3-EYE, with a camera",
            "esp32s3",
            flash_mb=8,
            psram_mb=8,
            octal_psram=True,
            camera=CameraWiring(
                xclk=15,
                sda=4,
                scl=5,
                data=(11, 9, 8, 10, 12, 18, 17, 16),
                vsync=6,
                href=7,
                pclk=13,
                clock_mhz=16,
                flip=True,
            ),
        ),
        Board(
            "xiao-esp32s3-sense",
            "Seeed XIAO ESP32S3 Sense, with a camera",
            "esp32s3",
            flash_mb=8,
            psram_mb=8,
            octal_psram=True,
            camera=CameraWiring(
                xclk=10,
                sda=40,
                scl=39,
                data=(15, 17, 18, 16, 14, 12, 11, 48),
                vsync=38,
                href=47,
                pclk=13,
            ),
        ),
    )
}
