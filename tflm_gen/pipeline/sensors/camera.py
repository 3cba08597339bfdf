"""A camera on esp32-camera, which gives frames of RGB565."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from tflm_gen.errors import Key, Problem
from tflm_gen.frontend.section import Pin, Section
from tflm_gen.pipeline.boards import BOARDS, CameraWiring
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.constants import Code, Constant, CType
from tflm_gen.pipeline.device import AtReset, Connection, Dependency
from tflm_gen.pipeline.sensors.source import Source
from tflm_gen.pipeline.signal import Column, Signal
from tflm_gen.pipeline.spec import Spec

FRAME = Signal(tuple(map(Column, ("red", "green", "blue"))), "uint8", "colour", pixels=(96, 96))
_TO_CAMERA = {
    "xclk": AtReset.NOTHING,
    "sda": AtReset.PULL_UP,
    "scl": AtReset.PULL_UP,
    "power_down": AtReset.MAY_BE_EITHER,
    "reset": AtReset.MAY_BE_HIGH,
}


_FROM_CAMERA = ("vsync", "href", "pclk")


class CameraPins(Section):
    xclk: Pin
    """The GPIO of the clock that the chip gives the camera."""
    sda: Pin
    """The GPIO of the control bus's data line."""
    scl: Pin
    """The GPIO of the control bus's clock line."""
    data: tuple[Pin, ...] = Field(min_length=8, max_length=8)
    """The GPIOs of D0 to D7."""
    vsync: Pin
    """The GPIO of the frame signal."""
    href: Pin
    """The GPIO of the line signal."""
    pclk: Pin
    """The GPIO of the pixel clock."""
    power_down: Pin | None = None
    """The GPIO that powers the camera down, if there is one."""
    reset: Pin | None = None
    """The GPIO that resets the camera, if there is one."""


class CameraSettings(Section):
    pixel_range: tuple[float, float]
    """What black and white were in training, such as [0, 1], [-1, 1] or [0, 255]."""
    mirror: bool = False
    """Have the camera swap left and right."""
    flip: bool | None = None
    """Have the camera swap top and bottom. By default, as the board and its sensor need."""
    pins: CameraPins | None = None
    """The camera's wiring, unless the board sets it."""


class CameraKeys(Section):
    camera: CameraSettings | None = None
    """Required for a camera."""


class Camera(Source):
    name = "camera"
    keys: CameraKeys
    can_collect = False  # Frames come faster than a console can carry them.
    sources = ("tg_camera.c", "idf/tg_esp_camera.c")
    dependencies = (Dependency("espressif/esp32-camera", "^2.1.5"),)
    stack_bytes: ClassVar = {"sampling": 6144}
    flash_bytes = 128 * 1024
    psram_bytes = 7 * 2 * math.prod(FRAME.pixels)  # The driver holds seven frames.

    def __init__(self, spec: Spec, sample: Signal | None) -> None:
        super().__init__(spec, FRAME)

    @property
    def sleep_obstacle(self) -> str:
        return "a camera needs its clock and DMA all the time, and light sleep stops both"

    def ram_bytes(self) -> int:
        return 32 * 1024  # For DMA.

    @cached_property
    def wiring(self) -> CameraWiring | None:
        if not (camera := self.keys.camera):
            return None
        preset = self.spec.preset.camera if self.spec.preset else None
        wiring = CameraWiring(**camera.pins.model_dump()) if camera.pins else preset
        return replace(wiring, flip=camera.flip) if wiring and camera.flip is not None else wiring

    def connections(self) -> Iterator[Connection]:
        if not (self.keys.camera and (wiring := self.wiring)):
            return
        is_preset = self.keys.camera.pins is None

        def key(*parts: str | int) -> Key:
            return ("board",) if is_preset else ("sensor", "camera", "pins", *parts)

        for name, at_reset in _TO_CAMERA.items():
            if (pin := getattr(wiring, name)) is not None:
                yield Connection(f"camera {name.upper()}", pin, key(name), at_reset=at_reset)
        driven = [(name.upper(), getattr(wiring, name), key(name)) for name in _FROM_CAMERA]
        driven += [(f"D{bit}", pin, key("data", bit)) for bit, pin in enumerate(wiring.data)]
        for name, pin, place in driven:
            yield Connection(f"camera {name}", pin, place, False, AtReset.MAY_BE_EITHER)

    def sample_problems(self) -> Iterator[Problem]:
        if self.sensor.channels:
            key = ("sensor", "channels")
            yield Problem("a camera's sample is a frame", "remove `sensor.channels`", key)
        if not self.keys.camera:
            cure = "add what black and white were in training, such as "
            cure += "`camera: {pixel_range: [0, 1]}`"
            yield Problem("this key is missing", cure, ("sensor", "camera"))
        elif len(set(self.keys.camera.pixel_range)) == 1:
            cure = "give those of training, such as [0, 1]"
            yield Problem("black and white are the same", cure, ("sensor", "camera", "pixel_range"))

    def problems(self) -> Iterator[Problem]:
        chip, rate_hz = self.spec.chip, self.sensor.rate_hz
        if not chip.camera_fps_per_mhz:
            chips = ", ".join(name for name, each in CHIPS.items() if each.camera_fps_per_mhz)
            cause = f"esp32-camera does not drive the {chip.name}"
            yield Problem(cause, f"use one of: {chips}", ("sensor", "type"))
            return
        if self.keys.camera and not self.wiring:
            boards = ", ".join(name for name, board in BOARDS.items() if board.camera)
            cure = f"add `pins:` under `camera`, or name a `board` ({boards})"
            yield Problem("the camera's pins are not known", cure, ("sensor", "camera", "pins"))
        if not self.spec.psram_size_mb:
            cure = "use a module that has some, and give its size as `psram_mb`"
            yield Problem("camera frames need PSRAM", cure, ("psram_mb",))
        if self.wiring and rate_hz > (most := self.wiring.clock_mhz * chip.camera_fps_per_mhz):
            cause = f"the camera cannot give {rate_hz:g} frames a second on an {chip.name} "
            cause += f"with a clock of {self.wiring.clock_mhz} MHz"
            yield Problem(cause, f"train on {most:g} a second or fewer", ("sensor", "rate_hz"))

    def sample_constants(self) -> Iterator[Constant]:
        (height, width), wiring = FRAME.pixels, self.wiring
        assert wiring and self.keys.camera
        about = "A sample is a frame of RGB565, row after row, with each pixel's high byte first."
        yield Constant("sample_t", CType("uint8"), about, is_public=True)
        yield Constant("FRAME_WIDTH", width, "pixels", is_public=True)
        yield Constant("FRAME_HEIGHT", height, "pixels", is_public=True)
        yield Constant("SAMPLE_SIZE", width * height * 2, "bytes", is_public=True)
        pins = {name: getattr(wiring, name) for name in (*_TO_CAMERA, *_FROM_CAMERA)}
        for name, pin in (pins | {f"d{bit}": pin for bit, pin in enumerate(wiring.data)}).items():
            yield Constant(f"CAMERA_{name.upper()}_PIN", -1 if pin is None else pin)
        yield Constant("CAMERA_CLOCK_MHZ", wiring.clock_mhz)
        yield Constant("CAMERA_FRAME_SIZE", Code(f"FRAMESIZE_{width}X{height}"))
        yield Constant("CAMERA_MIRROR", int(self.keys.camera.mirror), "1 swaps left and right")
        if wiring.flip is None:
            yield Constant("CAMERA_FLIP(id)", Code("((id) == OV3660_PID)"), "it starts upside down")
        else:
            yield Constant("CAMERA_FLIP(id)", int(wiring.flip), "1 swaps top and bottom")
