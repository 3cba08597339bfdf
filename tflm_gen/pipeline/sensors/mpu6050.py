"""The InvenSense MPU6050, and the relatives that its driver knows."""

from collections.abc import Iterator
from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.sensors.motion import MotionSensor

_FILTERS_HZ = {188: 1, 98: 2, 42: 3, 20: 4, 10: 5, 5: 6}
"""The low-pass filter's bandwidths, with their register codes."""


class Mpu6050(MotionSensor):
    name = "mpu6050"
    description = "InvenSense MPU6050 on I2C"
    addresses = range(0x68, 0x6A)
    id_register, id_value = 0x75, 0x68
    dump_holds_id = False  # A burst stops at the FIFO's register, just before.
    # Below 10 Hz the narrowest filter would let aliases through.
    rates_hz: ClassVar = {Fraction(1000, 1 + divider): divider for divider in range(100)}
    accel_ranges_g: ClassVar = {2: 0, 4: 1, 8: 2, 16: 3}
    gyro_ranges_dps: ClassVar = {250: 0, 500: 1, 1000: 2, 2000: 3}
    wokwi_part = "wokwi-mpu6050"

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        narrow_enough = (hz for hz in _FILTERS_HZ if hz <= self.sensor.rate_hz / 2)
        hz = max(narrow_enough, default=min(_FILTERS_HZ))
        yield Constant("FILTER_CODE", _FILTERS_HZ[hz], f"low pass at {hz} Hz")
