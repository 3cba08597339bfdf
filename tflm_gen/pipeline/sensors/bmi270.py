"""The Bosch BMI270."""

from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.device import Dependency
from tflm_gen.pipeline.sensors.motion import MotionSensor, SensorCurrent


class Bmi270(MotionSensor):
    name = "bmi270"
    description = "Bosch BMI270"
    addresses = range(0x68, 0x6A)
    id_register, id_value = 0x00, 0x24
    dump_holds_id = True
    rates_hz: ClassVar = {Fraction(25 << step): 6 + step for step in range(7)}
    accel_ranges_g: ClassVar = {2: 0, 4: 1, 8: 2, 16: 3}
    gyro_ranges_dps: ClassVar = {125: 4, 250: 3, 500: 2, 1000: 1, 2000: 0}
    fifo_readings, bus_bytes = (288, 155), (9, 15)
    gyro_start_ms = 60  # Typically 45.
    current = SensorCurrent(accel=0.21, gyro=0.6, both=0.685, watching=0.21)
    dependencies = (
        Dependency(
            "espressif/bmi270",
            ">=1.0.1,<1.1.1",
            "For Bosch's firmware (BSD-3-Clause), which these export as bmi270_config_file.",
        ),
    )
