"""Specs against what sensors, chips and boards can do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pipeline import ACCEL, make_spec
from tflm_gen.errors import InputError
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.loader import read_checked
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.schema import SOURCES
from tflm_gen.pipeline.sensors.motion import MotionSensor

GYRO = "rate_hz: 100, channels: [gyro_x], gyro: {range_dps: 250, unit: dps}"
ACCEL_X = "rate_hz: 125, channels: [accel_x], accel: {range_g: 2, unit: g}"
CAMERA = "sensor: {type: camera, rate_hz: 5, camera: {pixel_range: [0, 1]}}"
SERIAL = "sensor: {type: serial, rate_hz: 5, channels: [x]}"


def imu(pins="sda: 4, scl: 5", rest=GYRO, kind="bmi270"):
    return f"sensor: {{type: {kind}, {rest}, {pins}}}"


def custom(channels):
    section = "accel: {range_g: 2, unit: g}"
    return f"sensor: {{type: custom, rate_hz: 5, {section}, channels: {channels}}}"


@pytest.fixture
def problems(tmp_path):
    def of(*lines):
        path = tmp_path / "spec.yaml"
        text = "".join(lines)
        window = ["window: {size: 50}"] * ("sensor:" in text and "window:" not in text)
        path.write_text(
            "\n".join(["name: a", "model: a.tflite", "labels: [on, rest]", *lines, *window])
        )
        try:
            _, found = read_checked(path)
        except InputError as error:
            return [str(problem) for problem in error.problems]
        return [str(problem) for problem in found]

    return of


C3, SLEEP = "target: esp32c3", "power: {light_sleep: true%s}"
CANNOT_SLEEP = [
    (["board: esp32-s3-eye", CAMERA, SLEEP % ""], "a camera needs its clock"),
    ([C3, SERIAL, SLEEP % ""], "rows would be lost; remove `power`"),
    ([C3, SLEEP % ""], "no effect without a sensor"),
    ([C3, imu(), "power: {wake_on_motion: true, interrupt: 3}"], "add `light_sleep: true`"),
    ([C3, imu(), SLEEP % ", wake_on_motion: true"], "add `interrupt:` with the GPIO"),
    ([C3, imu(), SLEEP % ", motion_mg: 40"], "no effect without wake on motion"),
    ([C3, imu(), SLEEP % ", interrupt: 4"], "GPIO 4 is already the BMI270 SDA"),
    ([C3, imu(), SLEEP % ", interrupt: 9"], "the firmware does not start"),
    ([C3, imu(), SLEEP % ", interrupt: high"], "or null for no interrupt"),
    ([C3, imu(), SLEEP % ", interrupt: 3, wake_on_motion: true, still_ms: 500"], "make it 1250 or"),
    ([C3, imu(), "window: {size: 9, fit: resample}", SLEEP % ""], "marks would miss their place"),
    ([C3, custom("[accel_x]"), SLEEP % ", interrupt: 3"], "needs a motion sensor's driver"),
    (
        ["board: m5stickc-plus", imu("address: 0x68", kind="mpu6886"), SLEEP % ", interrupt: 35"],
        "other chips on this board pull this pin low",
    ),
    (
        [
            "board: esp-spot-s3",
            imu("address: 0x68"),
            SLEEP % ", wake_on_motion: true, interrupt: null",
        ],
        "its pin is not known",
    ),
    (["board: esp-spot-s3", imu("sda: 8, scl: 9"), SLEEP % ", wake_on_motion: true"], "not known"),
]


@pytest.mark.parametrize(("lines", "words"), CANNOT_SLEEP, ids=[words for _, words in CANNOT_SLEEP])
def test_what_cannot_sleep_is_refused_with_its_cure(problems, lines, words):
    (found,) = problems(*lines)
    assert words in found


@pytest.mark.parametrize("name", [name for name, board in BOARDS.items() if board.interrupt])
def test_a_preset_that_wires_the_interrupt_wakes_on_motion(problems, name):
    sensor = imu(f"sda: {BOARDS[name].sda}", ACCEL_X, BOARDS[name].sensor)
    assert problems(f"board: {name}", sensor, SLEEP % ", wake_on_motion: true") == []


@pytest.mark.parametrize("name", BOARDS)
def test_each_preset_is_sound(problems, name):
    assert problems(f"board: {name}", CAMERA if BOARDS[name].camera else imu("address: 0x68")) == []


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["target: esp32c3", imu("sda: 22, scl: 5")],
            "sensor.sda: GPIO 22 does not exist on the esp32c3; use one of: 0-4, 6-10, 20-21",
        ),
        (["target: esp32", imu("sda: 34, scl: 5")], "is only an input on the esp32"),
        (
            ["target: esp32", imu("sda: 4, scl: 6")],
            "sensor.scl: GPIO 6 is wired to the esp32's flash",
        ),
        (["target: esp32", imu("sda: 1, scl: 5")], "carries the esp32's console"),
        (["target: esp32c6", imu("sda: 12, scl: 5")], "USB console"),
        (["target: esp32", "psram_mb: 4", imu("sda: 16, scl: 5")], "wired to the PSRAM"),
        (["target: esp32s3", "psram_mb: 8", imu("sda: 35, scl: 5")], "wired to the PSRAM"),
        (["board: esp-spot-s3", imu("sda: 35")], "wired to the PSRAM"),
        (["target: esp32", imu("sda: 4, scl: 4")], "sensor.scl: GPIO 4 is already the BMI270 SDA"),
        (
            ["board: m5stack-atoms3r", "button: 0", imu("address: 0x68")],
            "button: GPIO 0 is already",
        ),
        (["board: esp-sensairshuttle", imu("sda: 9")], "already the BMI270 address select"),
        (["target: esp32", imu("sda: 4")], "sensor.scl: the sensor's SCL pin is not known"),
        (["target: esp32", imu("sda: 4, scl: 5, address: 68")], "write 0x68 or 0x69"),
        (["target: esp32", imu("sda: 4, scl: 5, axes: [x, -x, z]")], "each of x, y and z once"),
        (["target: esp32", imu(rest=GYRO.replace("100", "2000"))], "use 1 to 1600"),
        (
            ["target: esp32", imu(rest=GYRO.replace("250", "125"), kind="mpu6050")],
            "no range of 125 dps; use one of: 250, 500, 1000, 2000",
        ),
        (["target: esp32", imu(rest=GYRO.replace("gyro_x", "gyrox"))], "did you mean 'gyro_x'?"),
        (["target: esp32", imu(rest=GYRO.replace("gyro_x", "-gyro_x"))], "sign in `sensor.axes`"),
        (["target: esp32", imu(rest=GYRO.replace("gyro_x", "accel_x"))], "have no range and unit"),
        (["target: esp32", SERIAL.replace("}", ", sda: 4}")], "sensor.sda: this is for a sensor"),
        (["target: esp32", imu(), "collection: {trigger: 250}"], "this is never passed"),
        (
            ["target: esp32", imu("sda: 4, scl: 5, low_pass_hz: 30", kind="mpu6050")],
            "low_pass_hz: at this rate the mpu6050 has no filter of 30 Hz; use one of: off or 256 "
            "or 260, 188 or 184 or 176, 98 or 94 or 92, 42 or 44 or 41, 20 or 21, 10, 5",
        ),
        (
            ["target: esp32", imu("sda: 4, scl: 5, low_pass_hz: 21", ACCEL_X, "qmi8658")],
            "use one of: off, 16.7, 6.74, 4.54, 3.32",
        ),
        (["target: esp32", imu("sda: 4, scl: 5, low_pass_hz: 50", kind="lsm6ds3")], "one of: off"),
        (["target: esp32", imu("sda: 4, scl: 5, low_pass_hz: wide")], "such as 21, or `off`"),
        (["target: esp32", imu("sda: 4, scl: 5, low_pass_hz: 0")], "such as 21, or `off`"),
        (["target: esp32", SERIAL.replace("}", ", low_pass_hz: 5}")], "this is for a sensor"),
        (["target: esp32", imu(kind="qmi8658")], "no range of 250 dps; use one of: 16, 32,"),
        (["target: esp32", imu("sda: 4, scl: 5, address: 0x68", kind="lsm6dso")], "0x6A or 0x6B"),
        (["target: esp32", custom("[a, b], axes: [y, x, z]")], "no channel is an axis"),
        (
            ["target: esp32", custom("[accel_x, accel_z], axes: [y, x, z]")],
            "sensor.axes: the model's accel_x is the sensor's accel_y, which is not pushed",
        ),
        (["target: esp32c2", imu("sda: 19, scl: 5")], "carries the esp32c2's console"),
        (["target: esp32c61", imu("sda: 18, scl: 5")], "wired to the esp32c61's flash"),
        (["board: m5stickc-plus", imu("sda: 16")], "wired to the esp32's flash"),
        (["target: esp32c3", CAMERA], "esp32-camera does not drive the esp32c3"),
        (["target: esp32s3", "psram_mb: 8", CAMERA], "the camera's pins are not known"),
        (["board: esp32-s3-eye", "psram_mb: 0", CAMERA], "camera frames need PSRAM"),
        (["board: esp32-s3-eye", CAMERA.replace("5", "60")], "cannot give 60 frames a second"),
        (["target: esp32c3", "psram_mb: 2"], "cannot have PSRAM"),
        (["target: esp32c3", "flash_mb: 3"], "no flash has 3 MB"),
        (["target: esp32c3", "button: 9"], "no effect without a sensor"),
        (["target: esp32h2", SERIAL, "sinks: {mqtt: {topic: a}}"], "has no Wi-Fi"),
        (["target: esp32", SERIAL, "sinks: {mqtt: {topic: a/+}}"], "write a plain topic"),
        (
            ["target: esp32", SERIAL, "sinks: {gpio: [{label: onn, pin: 4, action: high}]}"],
            "sinks.gpio[0].label: unknown label 'onn'; did you mean 'on'?",
        ),
        (
            ["board: esp32-s3-eye", CAMERA, "sinks: {gpio: [{label: on, pin: 15, action: high}]}"],
            "GPIO 15 is already the camera XCLK",
        ),
    ],
)
def test_a_fault_gets_one_message_with_its_cure(problems, lines, message):
    (problem,) = problems(*lines)
    assert message in problem


def test_all_faults_are_reported_at_once(problems):
    sensor = imu("sda: 6, scl: 40", GYRO.replace("100", "5000").replace("250", "300"))
    assert len(problems("target: esp32", sensor)) == 4


@given(
    st.sampled_from([name for name, kind in SOURCES.items() if issubclass(kind, MotionSensor)]),
    st.floats(0, 1),
    st.sampled_from([None, "off"]),
)
def test_any_rate_is_met_closely_within_the_resamplers_arithmetic(kind, share, low_pass_hz):
    rate_hz = 1 + share * float(max(SOURCES[kind].rates_hz) - 1)
    sensor = ACCEL | {"type": kind, "rate_hz": rate_hz}
    sensor |= {"low_pass_hz": low_pass_hz} if low_pass_hz else {}
    sampling = Pipeline(make_spec(sensor=sensor)).source.sampling
    assert float(sampling.native_hz * sampling.ratio) == pytest.approx(rate_hz, rel=2e-4)
    assert 0 < sampling.ratio <= 1
    assert sampling.ratio.denominator * 32769 < 2**31


def accel(unit="g", kind="serial", more=""):
    pins = ", sda: 4, scl: 5" if kind == "bmi270" else ""
    return (
        f"sensor: {{type: {kind}, rate_hz: 100, channels: [accel_z, gyro_x, accel_x, accel_y], "
        f"accel: {{range_g: 4, unit: {unit}{more}}}, gyro: {{range_dps: 250, unit: dps}}{pins}}}"
    )


ACCEL_AXES = "[accel_x, accel_y, accel_z]"


def triggered(threshold, channels="[]"):
    return f"window: {{size: 9, trigger: {{threshold: {threshold}, channels: {channels}}}}}"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([accel(kind="bmi270"), triggered(0.5)], "threshold: gravity alone adds up to 1 g or"),
        ([accel(), triggered(1, ACCEL_AXES)], "use more than 1.74, which no"),
        ([accel("m/s2"), triggered(9.81)], "use more than 16.99"),
        ([accel("m/s2"), "collection: {trigger: 2.5}"], "collection.trigger: gravity alone"),
        (
            [accel(), triggered(2, ACCEL_AXES), "collection: {trigger: 0.9}"],
            "write `gravity: false`",
        ),
        ([accel(kind="bmi270", more=", gravity: false")], "samples include gravity"),
    ],
)
def test_a_threshold_that_gravity_passes_in_every_pose_is_refused(problems, lines, message):
    (problem,) = problems("target: esp32", *lines)
    assert message in problem


@pytest.mark.parametrize(
    "lines",
    [
        [accel(), triggered(1.3, ACCEL_AXES)],
        [accel(), triggered(0.5, "[accel_x, accel_y]"), "collection: {trigger: 0.2}"],
        [accel(more=", gravity: false"), triggered(0.5)],
    ],
)
def test_a_threshold_that_works_in_some_pose_is_accepted(problems, lines):
    assert problems("target: esp32", *lines) == []


def test_a_threshold_that_the_gyroscopes_drift_passes_is_refused(problems):
    (problem,) = problems("target: esp32", accel(), triggered(1.3))
    assert f"add `channels: {ACCEL_AXES}`" in problem
    assert problems("target: esp32", accel(), triggered(50)) == []


def sink(pin, idle="low"):
    return f"{SERIAL}\nsinks: {{gpio: [{{label: on, pin: {pin}, action: toggle, idle: {idle}}}]}}"


def camera(rate_hz=5, **changes):
    """Wired as an ESP32-CAM."""
    pins = {"xclk": 0, "sda": 26, "scl": 27, "data": [5, 18, 19, 21, 36, 39, 34, 35]}
    pins |= {"vsync": 25, "href": 23, "pclk": 22, "power_down": 32} | changes
    settings = f"{{pixel_range: [0, 1], pins: {pins}}}"
    return f"psram_mb: 4\nsensor: {{type: camera, rate_hz: {rate_hz}, camera: {settings}}}"


@pytest.mark.parametrize(
    ("chip", "line", "pin", "message"),
    [
        ("esp32", imu("sda: 12, scl: 5"), 12, "1.8 V"),
        ("esp32s2", imu("sda: 4, scl: 45"), 45, "1.8 V"),
        ("esp32s3", sink(45, "high"), 45, "1.8 V"),
        ("esp32", camera(scl=12), 12, "1.8 V"),
        ("esp32", camera(vsync=12), 12, "1.8 V"),
        ("esp32", camera(reset=12), 12, "1.8 V"),
        ("esp32", imu("sda: 2, scl: 5"), 2, "cannot enter download mode"),
        ("esp32s3", imu("sda: 46, scl: 5"), 46, "cannot enter download mode"),
        ("esp32s2", f"{SERIAL}\nbutton: 46", 46, "cannot enter download mode"),
        ("esp32", camera(xclk=4, pclk=0), 0, "does not start"),
        *((chip, sink(0), 0, "does not start") for chip in ("esp32", "esp32s2", "esp32s3")),
        *((chip, sink(9), 9, "does not start") for chip in ("esp32c3", "esp32c6", "esp32h2")),
        *((chip, sink(8), 8, "download mode") for chip in ("esp32c3", "esp32c6", "esp32h2")),
        ("esp32c5", sink(27), 27, "download mode"),
        ("esp32p4", sink(36), 36, "download mode"),
        ("esp32c5", sink(28), 28, "does not start"),
        ("esp32p4", sink(35), 35, "does not start"),
        ("esp32c3", imu("sda: 11, scl: 5"), 11, "supply to its flash"),
        ("esp32c3", f"{SERIAL}\nbutton: 11", 11, "supply to its flash"),
        ("esp32c3", sink(11), 11, "supply to its flash"),
    ],
)
def test_a_pin_that_could_stop_the_boot_needs_the_users_word(problems, chip, line, pin, message):
    (problem,) = problems(f"target: {chip}", line)
    assert message in problem
    assert f"`safe_pins: [{pin}]`" in problem
    assert problems(f"target: {chip}", line, f"safe_pins: [{pin}]") == []


@pytest.mark.parametrize(
    "lines",
    [
        ["target: esp32", camera(12.5)],
        ["target: esp32", imu("sda: 0, scl: 15"), "button: 12"],
        ["target: esp32", sink(2)],
        ["board: m5stickc-plus", sink(10, "high")],
        ["target: esp32", sink(12)],
        ["target: esp32c3", imu("sda: 8, scl: 9")],
        ["target: esp32c3", sink(9, "high")],
        ["board: m5stack-atoms3r", imu("sda: 45, scl: 0")],
        ["board: esp32-s3-eye", CAMERA.replace("5", "20"), "button: null"],
        ["board: xiao-esp32s3-sense", CAMERA.replace("5", "25")],
    ],
)
def test_what_boards_commonly_do_is_accepted(problems, lines):
    assert problems(*lines) == []


@pytest.mark.parametrize(
    ("lines", "most"),
    [
        (["board: esp32-s3-eye", CAMERA.replace("5", "21")], 20),
        (["target: esp32", camera(13)], 12.5),
    ],
)
def test_the_frame_rate_is_limited_by_the_chip_and_the_clock(problems, lines, most):
    (problem,) = problems(*lines)
    assert f"train on {most} a second or fewer" in problem
