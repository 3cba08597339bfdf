"""The chips that we generate for. Pins are as ESP-IDF's soc headers and GPIO pages give them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from tflm_gen.backends import target
from tflm_gen.backends.target import Target

FLASH_SIZES_MB = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Pins:
    count: int
    uart: tuple[int, int]
    """The console's TX and RX."""
    boot: int
    """The strapping pin that starts the ROM's download mode if it is low at reset."""
    download_low: int | None = None
    download_high: int | None = None
    """The second strapping pin, which that mode needs low on some chips and high on others."""
    flash_voltage: int | None = None
    """The strapping pin that gives the flash 1.8 V if it is high at reset."""
    flash_supply: int | None = None
    """VDD_SPI, where it is not among `flash`. It is a GPIO only once an eFuse is set."""
    usb: Collection[int] = ()
    """USB Serial/JTAG, on the chips that have it."""
    absent: Collection[int] = ()
    input_only: Collection[int] = ()
    flash: Collection[int] = ()
    psram: Collection[int] = ()
    """Taken as well when the module has PSRAM."""
    octal_psram: Collection[int] = ()


@dataclass(frozen=True)
class Room:
    """What ESP-IDF leaves to an application, estimated from its memory maps."""

    free_kb: int
    block_kb: int
    """The longest unbroken stretch of it."""
    mapped_mb: int = 16
    """How much of the flash, or of the PSRAM, a program can address."""


@dataclass(frozen=True)
class ChipCurrent:
    """Typical figures of the datasheet, in mA, with the radio and the peripherals' clocks off."""

    light_sleep: float
    idle: float
    running: float
    """Both at its full clock."""


@dataclass(frozen=True)
class Chip:
    name: str
    target: Target
    cores: int
    mhz: int
    ram_kb: int
    """The data address range, before code, cache and Wi-Fi take their share."""
    room: Room
    pins: Pins
    wokwi_board: str = ""
    wokwi_supply: str = "3V3"
    has_psram: bool = False
    """Whether a module may carry PSRAM."""
    psram_mhz: int | None = None
    """The PSRAM's clock, where ESP-IDF's default is not the one to use."""
    has_wifi: bool = True
    camera_fps_per_mhz: float = 0
    """Small RGB565 frames a second for each MHz of an OV2640's clock, by esp32-camera's dividers.
    0 if that does not drive this chip."""
    sdkconfig: tuple[str, ...] = ()
    current: ChipCurrent | None = None


CHIPS = {
    chip.name: chip
    for chip in (
        Chip(
            "esp32",
            target.XTENSA_FPU,
            cores=2,
            mhz=240,
            ram_kb=328,
            room=Room(256, 160, mapped_mb=4),
            current=ChipCurrent(light_sleep=0.8, idle=30, running=68),
            pins=Pins(
                40,
                uart=(1, 3),
                boot=0,
                download_low=2,
                flash_voltage=12,
                absent=(24, 28, 29, 30, 31),
                input_only=range(34, 40),
                flash=range(6, 12),
                psram=(16, 17),
            ),
            wokwi_board="board-esp32-devkit-c-v4",
            has_psram=True,
            psram_mhz=40,
            camera_fps_per_mhz=0.625,
        ),
        Chip(
            "esp32s2",
            target.XTENSA,
            cores=1,
            mhz=240,
            ram_kb=320,
            room=Room(224, 208, mapped_mb=8),
            pins=Pins(
                47,
                uart=(43, 44),
                boot=0,
                download_low=46,
                flash_voltage=45,
                absent=range(22, 26),
                input_only=(46,),
                flash=range(27, 33),
                psram=(26,),
            ),
            wokwi_board="board-esp32-s2-devkitm-1",
            has_psram=True,
            psram_mhz=80,
            camera_fps_per_mhz=1.25,
        ),
        Chip(
            "esp32s3",
            target.XTENSA_PIE,
            cores=2,
            mhz=240,
            ram_kb=480,
            room=Room(352, 304),
            current=ChipCurrent(light_sleep=0.24, idle=32.9, running=51.2),
            pins=Pins(
                49,
                uart=(43, 44),
                boot=0,
                download_low=46,
                flash_voltage=45,
                usb=(19, 20),
                absent=range(22, 26),
                flash=range(27, 33),
                psram=(26,),
                octal_psram=range(33, 38),
            ),
            wokwi_board="board-esp32-s3-devkitc-1",
            wokwi_supply="3V3.1",
            has_psram=True,
            psram_mhz=80,
            camera_fps_per_mhz=1.25,
        ),
        Chip(
            "esp32c2",
            replace(target.RV32IMC, soft_float_factor=target.RV32IMAC_RVFPLIB.soft_float_factor),
            cores=1,
            mhz=120,
            ram_kb=256,
            room=Room(160, 144, mapped_mb=4),
            pins=Pins(
                21, uart=(20, 19), boot=9, download_high=8, flash_supply=11, flash=range(12, 18)
            ),
            sdkconfig=(
                "# The crystal of Espressif's modules. For one of 40 MHz, set CONFIG_XTAL_FREQ_40.",
                "CONFIG_XTAL_FREQ_26=y",
                "# With that crystal the console would run at 74880 baud.",
                "CONFIG_ESP_CONSOLE_UART_CUSTOM=y",
                "CONFIG_ESP_CONSOLE_UART_BAUDRATE=115200",
            ),
        ),
        Chip(
            "esp32c3",
            target.RV32IMC,
            cores=1,
            mhz=160,
            ram_kb=384,
            room=Room(288, 192, mapped_mb=8),
            current=ChipCurrent(light_sleep=0.13, idle=16, running=23),
            pins=Pins(
                22,
                uart=(21, 20),
                boot=9,
                download_high=8,
                flash_supply=11,
                usb=(18, 19),
                flash=range(12, 18),
            ),
            wokwi_board="board-esp32-c3-devkitm-1",
            wokwi_supply="3V3.1",
        ),
        Chip(
            "esp32c5",
            target.RV32IMAC_RVFPLIB,
            cores=1,
            mhz=240,
            ram_kb=384,
            room=Room(288, 272),
            current=ChipCurrent(light_sleep=0.25, idle=18, running=34),
            pins=Pins(
                29,
                uart=(11, 12),
                boot=28,
                download_high=27,
                usb=(13, 14),
                flash=range(16, 23),
                psram=(15,),
            ),
            wokwi_board="board-esp32-c5-devkitc-1",
            has_psram=True,
        ),
        Chip(
            "esp32c6",
            target.RV32IMAC_RVFPLIB,
            cores=1,
            mhz=160,
            ram_kb=512,
            room=Room(416, 400),
            current=ChipCurrent(light_sleep=0.18, idle=17, running=27),
            pins=Pins(
                31, uart=(16, 17), boot=9, download_high=8, usb=(12, 13), flash=range(24, 31)
            ),
            wokwi_board="board-esp32-c6-devkitc-1",
        ),
        Chip(
            "esp32c61",
            target.RV32IMAC_RVFPLIB,
            cores=1,
            mhz=160,
            ram_kb=320,
            room=Room(224, 208),
            current=ChipCurrent(light_sleep=0.2, idle=11, running=21),
            pins=Pins(
                30,
                uart=(11, 10),
                boot=9,
                download_high=8,
                usb=(12, 13),
                flash=range(15, 22),
                psram=(14,),
            ),
            has_psram=True,
        ),
        Chip(
            "esp32h2",
            target.RV32IMAC,
            cores=1,
            mhz=96,
            ram_kb=320,
            room=Room(224, 208),
            pins=Pins(
                28,
                uart=(24, 23),
                boot=9,
                download_high=8,
                usb=(26, 27),
                absent=(6, 7),
                flash=range(15, 22),
            ),
            wokwi_board="board-esp32-h2-devkitm-1",
            has_wifi=False,
        ),
        Chip(
            "esp32p4",
            target.RV32IMAFC_PIE,
            cores=2,
            mhz=360,
            ram_kb=768,
            room=Room(528, 368),
            pins=Pins(55, uart=(37, 38), boot=35, download_high=36, usb=(24, 25)),
            wokwi_board="board-esp32-p4-preview",
            has_psram=True,
            has_wifi=False,
        ),
    )
}
