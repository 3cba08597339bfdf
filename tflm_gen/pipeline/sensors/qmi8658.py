"""The QST QMI8658."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import ClassVar

from tflm_gen.pipeline.sensors.motion import OFF, LowPass, MotionSensor, SensorCurrent


class Qmi8658(MotionSensor):
    name = "qmi8658"
    description = "QST QMI8658A or QMI8658C"
    addresses = range(0x6A, 0x6C)
    id_register, id_value = 0x00, 0x05
    # It is faster still, but its FIFO must be read between one reading and the next.
    rates_hz: ClassVar = {Fraction("224.2") / 2**step: 5 + step for step in range(4)}
    rates_without_gyro_hz: ClassVar = {Fraction(250, 2**step): 5 + step for step in range(4)}
    accel_ranges_g: ClassVar = {2: 0, 4: 1, 8: 2, 16: 3}
    gyro_ranges_dps: ClassVar = {16 << code: code for code in range(8)}
    low_passes = (
        OFF,
        LowPass(7, share=0.1337),
        LowPass(5, share=0.0539),
        LowPass(3, share=0.0363),
        LowPass(1, share=0.0266),
    )
    start_ms = 200
    fifo_readings = (127, 127)
    gyro_start_ms = 150
    current = SensorCurrent(accel=0.142, gyro=0.656, both=0.754, watching=0.042)

    @property
    def keeps_start(self) -> bool:
        """Its wake-on-motion mode gives no readings."""
        return False

    def reading_seconds(self, batch: int) -> float:
        """Each burst of eight waits for a new reading."""
        return math.ceil(batch / 8) / float(self.sampling.native_hz)

    def native_rates(self) -> Mapping[Fraction, int]:
        """While the gyroscope is on, its resonance sets the pace."""
        return self.rates_hz if self.uses("gyro") else self.rates_without_gyro_hz
