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
    sensor: str = ""
    """The `sensor.type` of the motion sensor that it carries."""
    sda: int | None = None
    scl: int | None = None
    button: int | None = None
    interrupt: int | None = None
    """The GPIO that the sensor's INT1 is wired to."""
    shared_pins: tuple[int, ...] = ()
    """Interrupt lines that several chips pull low."""
    held_pins: tuple[HeldPin, ...] = ()
    flash_pins: tuple[int, ...] = ()
    """Where they are not the chip's usual ones."""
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
            sensor="bmi270",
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
            sensor="bmi270",
            sda=2,
            scl=1,
            button=0,
            interrupt=5,
            held_pins=(HeldPin(4, 1, "power latch"), HeldPin(6, 1, "peripheral power")),
        ),
        Board(
            "esp-spot-c5",
            "Espressif ESP-SPOT C5, with a BMI270",
            "esp32c5",
            flash_mb=8,
            psram_mb=8,
            sensor="bmi270",
            sda=25,
            scl=26,
            button=28,
            interrupt=3,
            held_pins=(HeldPin(2, 1, "power latch"), HeldPin(0, 1, "peripheral power")),
        ),
        Board(
            "esp-vocat",
            "Espressif ESP-VoCat (EchoEar), with a BMI270",
            "esp32s3",
            flash_mb=16,
            psram_mb=16,
            octal_psram=True,
            sensor="bmi270",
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
            sensor="bmi270",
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
            sensor="bmi270",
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
            sensor="bmi270",
            sda=31,
            scl=32,
            sdkconfig=("CONFIG_ESP32P4_SELECTS_REV_LESS_V3=y",),
        ),
        Board(
            "m5stack-core2",
            "M5Stack Core2, with an MPU6886",
            "esp32",
            flash_mb=16,
            psram_mb=8,
            sensor="mpu6886",
            sda=21,
            scl=22,
        ),
        Board(
            "m5stickc-plus",
            "M5Stack M5StickC Plus, with an MPU6886",
            "esp32",
            flash_mb=4,
            sensor="mpu6886",
            sda=21,
            scl=22,
            button=37,
            shared_pins=(35,),
            flash_pins=(6, 7, 8, 11, 16, 17),  # An ESP32-PICO-D4, with the LED on GPIO 10.
        ),
        Board(
            "m5stickc-plus2",
            "M5Stack M5StickC Plus2, with an MPU6886",
            "esp32",
            flash_mb=8,
            psram_mb=2,
            sensor="mpu6886",
            sda=21,
            scl=22,
            button=37,
            held_pins=(HeldPin(4, 1, "power latch"),),
        ),
        Board(
            "waveshare-s3-matrix",
            "Waveshare ESP32-S3-Matrix, with a QMI8658",
            "esp32s3",
            flash_mb=4,
            psram_mb=2,
            sensor="qmi8658",
            sda=11,
            scl=12,
            button=0,
            interrupt=10,
        ),
        Board(
            "waveshare-s3-lcd-1.28",
            "Waveshare ESP32-S3-LCD-1.28 or Touch-LCD-1.28, with a QMI8658",
            "esp32s3",
            flash_mb=16,
            psram_mb=2,
            sensor="qmi8658",
            sda=6,
            scl=7,
            button=0,
        ),
        Board(
            "waveshare-s3-touch-lcd-1.69",
            "Waveshare ESP32-S3-Touch-LCD-1.69, with a QMI8658",
            "esp32s3",
            flash_mb=16,
            psram_mb=8,
            octal_psram=True,
            sensor="qmi8658",
            sda=11,
            scl=10,
            button=0,
            interrupt=38,
        ),
        Board(
            "waveshare-s3-touch-amoled-1.8",
            "Waveshare ESP32-S3-Touch-AMOLED-1.8, with a QMI8658",
            "esp32s3",
            flash_mb=16,
            psram_mb=8,
            octal_psram=True,
            sensor="qmi8658",
            sda=15,
            scl=14,
            button=0,
        ),
        Board(
            "esp32-c3-devkit-rust-1",
            "Espressif ESP32-C3-DevKit-RUST-1, with an ICM-42670-P",
            "esp32c3",
            flash_mb=4,
            sensor="icm42670",
            sda=10,
            scl=8,
            button=9,
        ),
        Board(
            "esp32-c3-devkit-rust-2",
            "Espressif ESP32-C3-DevKit-RUST-2, with an ICM-42670-P",
            "esp32c3",
            flash_mb=4,
            sensor="icm42670",
            sda=7,
            scl=8,
            button=9,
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
