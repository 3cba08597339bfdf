"""The `sensor` section: where samples come from, and what they mean."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from tflm_gen.frontend.section import Pin, Positive, Section
from tflm_gen.pipeline.motion import FULL_SCALE_COUNTS, UNITS

SignedAxis = Literal["x", "y", "z", "-x", "-y", "-z"]


def _address(text: object) -> int:
    addresses = {"0x68": 0x68, "0x69": 0x69, "104": 0x68, "105": 0x69}
    if address := addresses.get(str(text).lower()):
        return address
    raise ValueError("write 0x68 or 0x69, or leave it out to try both")


class Accelerometer(Section):
    range_g: Positive
    """Full scale, in g. Use the range that the training data was recorded with."""
    unit: Literal["g", "m/s2"]
    """The unit that the model was trained on."""
    gravity: bool = True
    """Whether the samples include gravity. A `serial` or `custom` source may have removed it."""


class Gyroscope(Section):
    range_dps: Positive
    """Full scale, in degrees a second. Use the range that the training data was recorded with."""
    unit: Literal["dps", "rad/s"]
    """The unit that the model was trained on."""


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


class Camera(Section):
    pixel_range: tuple[float, float]
    """What black and white were in training, such as [0, 1], [-1, 1] or [0, 255]."""
    mirror: bool = False
    """Have the camera swap left and right."""
    flip: bool | None = None
    """Have the camera swap top and bottom. By default, as the board and its sensor need."""
    pins: CameraPins | None = None
    """The camera's wiring, unless the board sets it."""


class Sensor(Section):
    type: Literal["bmi270", "mpu6050", "serial", "camera", "custom"]
    """`serial` reads rows of numbers from the console; with `custom` your code pushes them."""
    rate_hz: float = Field(gt=0, le=100_000)
    """Samples a second, as the model saw them in training."""
    channels: tuple[str, ...] = Field(default=(), max_length=4096)
    """The values of one sample, in the model's order: `accel_x` to `gyro_z` or, for `serial` and
    `custom`, names of your own. Leave it out for a camera or landmarks."""
    accel: Accelerometer | None = None
    """Required when an `accel_` channel is used."""
    gyro: Gyroscope | None = None
    """Required when a `gyro_` channel is used."""
    range: Positive | None = None
    """Full scale of the channels with names of your own. With it they are held as 16-bit counts,
    which `features` need; without it, as floats."""
    camera: Camera | None = None
    """Required for a camera."""
    sda: Pin | None = None
    """The GPIO of the I2C data line, unless the board sets it."""
    scl: Pin | None = None
    """The GPIO of the I2C clock line, unless the board sets it."""
    address: Annotated[int, BeforeValidator(_address)] | None = None
    """The I2C address, 0x68 or 0x69. By default both are tried."""
    axes: tuple[SignedAxis, ...] = ("x", "y", "z")
    """The sensor's axes that serve as the model's x, y and z, such as [y, -x, z], when it is
    mounted otherwise than in training."""

    @field_validator("axes")
    @classmethod
    def _each_axis_once(cls, axes: tuple[SignedAxis, ...]) -> tuple[SignedAxis, ...]:
        if sorted(axis[-1] for axis in axes) != ["x", "y", "z"]:
            raise ValueError("name each of x, y and z once, such as [y, -x, z]")
        return axes

    def full_scale(self, channel: str) -> float | None:
        """In the spec's unit. None for a channel that has no range."""
        if self.accel and channel.startswith("accel_"):
            return self.accel.range_g * UNITS[self.accel.unit]
        if self.gyro and channel.startswith("gyro_"):
            return self.gyro.range_dps * UNITS[self.gyro.unit]
        return self.range

    def units_per_count(self, channel: str) -> float | None:
        full_scale = self.full_scale(channel)
        return None if full_scale is None else full_scale / FULL_SCALE_COUNTS
