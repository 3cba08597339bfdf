"""The simulated board is strict: firmware with a planted fault does not get past it."""

import pytest

from tests.firmware.boards import board
from tests.support.firmware import with_source


@pytest.mark.parametrize(
    ("name", "file", "right", "wrong", "complaint"),
    [
        ("bosch", "bmi270", "bosch_port_sleep(2);", "", "within 2 ms of a reset"),
        ("bosch", "bmi270", "set(PWR_CONF, 0)", "set(PWR_CONF, 1)", "power save"),
        ("bosch", "bmi270", "at / 2 >> 4", "at >> 5 ^ 1", "incomplete or out of order"),
        ("bosch", "bmi270", "FIFO_BITS | FIFO_HEADERS", "FIFO_BITS", "without headers"),
        ("invensense", "mpu6050", "sleep(100)", "sleep(50)", "within 100 ms of a reset"),
        (
            "invensense",
            "mpu6050",
            "invensense_imu_set(USER_CTRL, 0) &&",
            "",
            "while the FIFO is on",
        ),
        ("st3", "lsm6ds3", "_RATE_CODE << 3 |", "_RATE_CODE << 4 |", "another rate"),
        ("qst", "qmi8658", "!command(REQUEST_FIFO)", "false", "out of its read mode"),
        ("tdk", "icm42670", "tdk_port_sleep(2);", "", "too soon after a reset"),
        ("invensense", "tasks", "? tskIDLE_PRIORITY", "? 1", "the watchdog tripped"),
    ],
)
def test_a_planted_fault_is_a_violation(tmp_path, name, file, right, wrong, complaint):
    folder = board(name).folder
    (source,) = folder.glob(f"components/**/{name}_{file}.c")
    assert source.read_text().count(right) == 1
    planted = tmp_path / source.name
    planted.write_text(source.read_text().replace(right, wrong))
    with pytest.raises(AssertionError, match=complaint):
        with_source(board(name), planted, folder).run(8, (0, "inference_ms 6000"))
