"""The InvenSense MPU6050 and its relatives. One driver knows them all, and a type names the part
that is expected."""

from collections.abc import Mapping
from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.sensors.motion import LowPass, MotionSensor, SensorCurrent

_FILTERS = (
    LowPass(1, (188, 184, 176)),
    LowPass(2, (98, 94, 92)),
    LowPass(3, (42, 44, 41)),
    LowPass(4, (20, 21)),
    LowPass(5, (10,)),
    LowPass(6, (5,)),
)
"""The MPU6050's gyroscope comes first, then its accelerometer and the relatives' gyroscopes."""
_SLOWEST_UNFILTERED_HZ = Fraction(8000, 256)
"""With its filter off the MPU6050 divides 8 kHz, not 1 kHz."""


class Mpu(MotionSensor):
    driver = ("tg_mpu6050.c",)
    addresses = range(0x68, 0x6A)
    id_register = 0x75
    # Below 10 Hz the narrowest filter would let aliases through.
    rates_hz: ClassVar = {Fraction(1000, 1 + divider): divider for divider in range(100)}
    accel_ranges_g: ClassVar = {2: 0, 4: 1, 8: 2, 16: 3}
    gyro_ranges_dps: ClassVar = {250: 0, 500: 1, 1000: 2, 2000: 3}
    low_passes: ClassVar[tuple[LowPass, ...]] = (LowPass(0, is_off=True), *_FILTERS)
    needs_low_pass = True
    fifo_readings, bus_bytes = (84, 41), (8.5, 14.5)

    def native_rates(self) -> Mapping[Fraction, int]:
        if not self.choose_low_pass(self.low_passes[:1]):
            return self.rates_hz
        return {hz: code for hz, code in self.rates_hz.items() if hz >= _SLOWEST_UNFILTERED_HZ}


class Mpu6050(Mpu):
    name = "mpu6050"
    description = "InvenSense MPU6050"
    id_value = 0x68
    fifo_readings = (169, 84)
    current = SensorCurrent(accel=0.5, gyro=3.6, both=4.1, watching=0.11)
    low_passes = (LowPass(0, (256, 260), is_off=True), *_FILTERS)

    @property
    def wokwi_part(self) -> str:
        return "wokwi-mpu6050" if self.spec.chip.wokwi_board else ""


class Mpu6500(Mpu):
    name = "mpu6500"
    description = "InvenSense MPU6500"
    id_value = 0x70


class Mpu9250(Mpu):
    name = "mpu9250"
    description = "InvenSense MPU9250 or MPU9255, without its compass"
    id_value = 0x71
    current = SensorCurrent(accel=0.45, gyro=3.2, both=3.65, watching=0.02)


class Mpu6886(Mpu):
    name = "mpu6886"
    description = "InvenSense MPU6886"
    id_value = 0x19
    fifo_readings, bus_bytes = (125, 71), (10.5, 16.5)


class Icm20602(Mpu):
    name = "icm20602"
    description = "InvenSense ICM-20602"
    id_value = 0x12
    fifo_readings, bus_bytes = (125, 71), (10.5, 16.5)
