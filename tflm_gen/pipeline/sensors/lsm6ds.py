"""ST's LSM6DS3 and LSM6DSO. They share their settings, and differ in their filters and FIFOs."""

from collections.abc import Sequence
from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.sensors.motion import OFF, LowPass, MotionSensor, SensorCurrent
from tflm_gen.pipeline.signal import FULL_SCALE_COUNTS


class Lsm6ds(MotionSensor):
    """One of ST's LSM6DS sensors. Only its accelerometer's filter can be chosen."""

    addresses = range(0x6A, 0x6C)
    id_register = 0x0F
    # ST gives the rate below these as both 12.5 and 13 Hz.
    rates_hz: ClassVar = {
        Fraction(hz): 2 + step for step, hz in enumerate((26, 52, 104, 208, 416, 833))
    }
    accel_ranges_g: ClassVar = {2: 0, 4: 2, 8: 3, 16: 1}
    gyro_ranges_dps: ClassVar = {125: 1, 250: 0, 500: 2, 1000: 4, 2000: 6}
    gyro_overrange = 0.070 * FULL_SCALE_COUNTS / 2000  # 70 mdps a count at "2000 dps".
    discarded_readings = 1
    gyro_start_ms = 80

    def low_passes_at(self, native_hz: Fraction) -> Sequence[LowPass]:
        return super().low_passes_at(native_hz) if self.uses("accel") else (OFF,)


class Lsm6ds3(Lsm6ds):
    name = "lsm6ds3"
    description = "ST LSM6DS3, LSM6DS33, LSM6DS3TR-C, LSM6DSL or LSM6DSM"
    driver = ("tg_lsm6ds.h", "tg_lsm6ds3.c")
    id_value = 0x69
    fifo_readings, bus_bytes = (661, 330), (9, 15)
    current = SensorCurrent(accel=0.24, gyro=1.25, both=1.25, watching=0.07)
    low_passes = (OFF, *(LowPass(1 + step, (400 >> step,)) for step in range(4)))


class Lsm6dso(Lsm6ds):
    name = "lsm6dso"
    description = "ST LSM6DSO or LSM6DSOX"
    driver = ("tg_lsm6ds.h", "tg_lsm6dso.c")
    id_value = 0x6C
    fifo_readings, bus_bytes = (400, 200), (12, 22)
    current = SensorCurrent(accel=0.17, gyro=0.55, both=0.55, watching=0.026)
    low_passes = (
        OFF,
        *(LowPass(1 + step, share=1 / part) for step, part in enumerate((4, 10, 20, 45, 100))),
    )
