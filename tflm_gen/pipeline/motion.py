"""What each sensor can do, and what its counts mean."""

import math
from dataclasses import dataclass
from fractions import Fraction

AXES = tuple(f"{kind}_{axis}" for kind in ("accel", "gyro") for axis in "xyz")

UNITS = {"g": 1.0, "m/s2": 9.80665, "dps": 1.0, "rad/s": math.pi / 180}
"""The size of one g, or of one degree a second, in each unit."""

FULL_SCALE_COUNTS = 32768

LOWEST_RATE_HZ = 1

# The resampler sums 16-bit counts, with weights that add up to this at most, in 32 bits.
_LARGEST_WEIGHT = 32767


@dataclass(frozen=True)
class Sampling:
    """How a sensor is set to give a rate."""

    code: int
    """For its rate register."""
    native_hz: Fraction
    ratio: Fraction
    """Samples wanted for each one measured: 1, or else they are resampled."""


@dataclass(frozen=True)
class MotionSensor:
    name: str
    description: str
    rates_hz: dict[Fraction, int]
    """Each with its register code, as are the ranges."""
    accel_ranges_g: dict[float, int]
    gyro_ranges_dps: dict[float, int]

    def sampling(self, rate_hz: float) -> Sampling:
        """A rate that the sensor lacks is averaged down from one at least twice as high."""
        wanted, rates = Fraction(rate_hz), sorted(self.rates_hz)
        exact = (rate for rate in rates if abs(rate - wanted) < wanted / 10_000)
        if native := next(exact, None):
            return Sampling(self.rates_hz[native], native, Fraction(1))
        native = next((rate for rate in rates if rate >= 2 * wanted), rates[-1])
        ratio = (wanted / native).limit_denominator(_LARGEST_WEIGHT)
        return Sampling(self.rates_hz[native], native, ratio)


MOTION_SENSORS = {
    sensor.name: sensor
    for sensor in (
        MotionSensor(
            "bmi270",
            "Bosch BMI270 on I2C",
            rates_hz={Fraction(25 << step): 6 + step for step in range(7)},
            accel_ranges_g={2: 0, 4: 1, 8: 2, 16: 3},
            gyro_ranges_dps={125: 4, 250: 3, 500: 2, 1000: 1, 2000: 0},
        ),
        MotionSensor(
            "mpu6050",
            "InvenSense MPU6050 on I2C",
            # Below 10 Hz the narrowest filter would let aliases through.
            rates_hz={Fraction(1000, 1 + divider): divider for divider in range(100)},
            accel_ranges_g={2: 0, 4: 1, 8: 2, 16: 3},
            gyro_ranges_dps={250: 0, 500: 1, 1000: 2, 2000: 3},
        ),
    )
}

MPU6050_FILTERS_HZ = {188: 1, 98: 2, 42: 3, 20: 4, 10: 5, 5: 6}
"""The low-pass filter's bandwidths, with their register codes."""


def highest_frame_rate_hz(chip: str, clock_mhz: int) -> float:
    """Of small RGB565 frames, by the clock dividers that esp32-camera sets.

    An OV2640 gives 25 a second at 20 MHz, but on the ESP32 its clock is not doubled. An OV3660 is
    as fast as a doubled OV2640.
    """
    return clock_mhz * (0.625 if chip == "esp32" else 1.25)
