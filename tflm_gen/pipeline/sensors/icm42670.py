"""The InvenSense ICM-42670."""

from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.sensors.motion import OFF, LowPass, MotionSensor, SensorCurrent


class Icm42670(MotionSensor):
    name = "icm42670"
    description = "InvenSense ICM-42670-P or ICM-42607-P"
    addresses = range(0x68, 0x6A)
    id_register, id_value = 0x75, 0x67
    # Below 50 Hz the narrowest filter would let aliases through.
    rates_hz: ClassVar = {Fraction(50 << step): 10 - step for step in range(6)}
    accel_ranges_g: ClassVar = {2: 3, 4: 2, 8: 1, 16: 0}
    gyro_ranges_dps: ClassVar = {250: 3, 500: 2, 1000: 1, 2000: 0}
    low_passes = (
        OFF,
        *(LowPass(1 + step, (hz,)) for step, hz in enumerate((180, 121, 73, 53, 34, 25, 16))),
    )
    needs_low_pass = True
    fifo_readings, bus_bytes = (53, 53), (18, 18)
    gyro_start_ms = 70
    current = SensorCurrent(accel=0.2, gyro=0.42, both=0.55, watching=0.2)
