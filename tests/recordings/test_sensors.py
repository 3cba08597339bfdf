"""Files, lines and columns that hold several sensors."""

import re

import numpy as np
import pytest

from tests.support.recordings import (
    ACCEL,
    GYRO,
    assert_takes,
    load_with_warnings,
    motion_spec,
    rows,
    write,
)
from tflm_gen.errors import InputError
from tflm_gen.pipeline.sensors.source import AXES

BOTH = np.hstack([ACCEL, GYRO])
KINDS = {"accel": (AXES[:3], ACCEL), "gyro": (AXES[3:], GYRO), "both": (AXES, BOTH)}

LOGS = {
    "named lines": "Accel X: {0} Y: {1} Z: {2}\nGyro X: {3} Y: {4} Z: {5}\n",
    "the gyroscope first": "Gyro X: {3} Y: {4} Z: {5}\nAccel X: {0} Y: {1} Z: {2}\n",
    "Adafruit's example": "Acceleration X: {0}, Y: {1}, Z: {2} g\n"
    "Rotation X: {3}, Y: {4}, Z: {5} deg/s\nTemperature: 25.3 degC\n\n",
    "first words": "acc: {0}, {1}, {2}\ngyr: {3}, {4}, {5}\nmag: 30.5, -2.5, 41.0\n",
    "log tags": "I (10) accel: {0} {1} {2}\nI (10) gyro: {3} {4} {5}\n",
    "one tag": "I (10) imu: ax={0} ay={1} az={2}\nI (10) imu: gx={3} gy={4} gz={5}\n",
    "a value a line": ">ax:{0}\n>ay:{1}\n>az:{2}\n>gx:{3}\n>gy:{4}\n>gz:{5}\n",
    "one line": "Gyro X: {3} Y: {4} Z: {5} | Accel X: {0} Y: {1} Z: {2}\n",
    "one line of groups": "gyro: {3}, {4}, {5} accel: {0}, {1}, {2}\n",
    "initials in a cell": "A,{0},{1},{2}\nG,{3},{4},{5}\n",
}
TABLES = {
    "sensor,x,y,z\n": "accelerometer,{0},{1},{2}\ngyroscope,{3},{4},{5}\n",
    "x,y,z,type\n": "{3},{4},{5},GYR\n{0},{1},{2},ACC\n",
    "sensor,ax,ay,az,gx,gy,gz\n": "accel,{0},{1},{2},,,\ngyro,,,,{3},{4},{5}\n",
}
FILES = {name: ("", form) for name, form in LOGS.items()} | {h: (h, f) for h, f in TABLES.items()}


def printed(form):
    return "".join(form.format(*row) for row in BOTH)


@pytest.mark.parametrize(("header", "form"), FILES.values(), ids=FILES)
@pytest.mark.parametrize(("channels", "values"), KINDS.values(), ids=KINDS)
def test_each_sensor_is_read_from_its_own_lines(read, tmp_path, header, form, channels, values):
    recordings, warnings = read(
        header + printed(form), "circle.log", motion_spec(tmp_path, channels)
    )
    assert_takes(recordings, ["circle"], [values])
    assert not warnings


def test_a_sample_with_a_line_missing_is_left_out(read, tmp_path):
    lines = printed(LOGS["Adafruit's example"]).splitlines(keepends=True)
    text = "".join(lines[1:81] + lines[82:])
    recordings, warnings = read(text, "circle.log", motion_spec(tmp_path, AXES))
    assert_takes(recordings, ["circle"] * 2, [BOTH[1:20], BOTH[21:]])
    assert "a damaged row is left out" in warnings


@pytest.mark.parametrize(
    "form",
    [
        "left: {3}, {4}, {5}\nright: {0}, {1}, {2}\n",
        "I (5) left: {3},{4},{5}\nI (5) right: {0},{1},{2}\n",
        "Left ax:{3} ay:{4} az:{5}\nRight ax:{0} ay:{1} az:{2}\n",
        "sensor,x,y,z\nleft,{3},{4},{5}\nright,{0},{1},{2}\n",
        "wearer,x,y,z\nleft,{3},{4},{5}\nright,{0},{1},{2}\n",
    ],
)
def test_the_spec_chooses_between_two_of_a_kind(read, tmp_path, form):
    header, form = re.fullmatch(r"(\w+,x,y,z\n)?(.*)", form, re.DOTALL).groups("")
    with pytest.raises(InputError, match=r"several sensors .*`recordings: \{sensor: "):
        read(header + printed(form), "circle.log", motion_spec(tmp_path))
    spec = motion_spec(tmp_path, sensor="right")
    assert_takes(read(header + printed(form), "circle.log", spec)[0], ["circle"], [ACCEL])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (printed("Gyro X: {3} Y: {4} Z: {5}\n"), "circle.log"),
        (printed("gyro: {3}, {4}, {5}\n"), "circle.log"),
        (printed("I (5) gyro: {3}, {4}, {5}\n"), "circle.log"),
        ("sensor,x,y,z\n" + printed("gyro,{3},{4},{5}\n"), "circle.csv"),
        ("Gyroscope\nx,y,z\n" + rows(GYRO / 90), "circle.csv"),
        ("x,y,z\n" + rows(GYRO / 90), "circle/Gyroscope.csv"),
        (rows(GYRO / 90), "circle_gyro.csv"),
        (rows(GYRO / 90), "magnetometer/circle.csv"),
    ],
)
def test_another_sensor_is_never_read_as_acceleration(read, tmp_path, text, name):
    with pytest.raises(InputError, match=r"its axes are of gyro|names another sensor"):
        read(text, name, motion_spec(tmp_path))


def test_sensors_that_do_not_take_turns_are_not_paired(read, tmp_path):
    text = "sensor,x,y,z\n" + rows(ACCEL, form="accel,{}") + rows(GYRO, form="gyro,{}")
    assert_takes(read(text, spec=motion_spec(tmp_path, AXES[3:]))[0], ["circle"], [GYRO])
    with pytest.raises(InputError, match="do not take turns"):
        read(text, spec=motion_spec(tmp_path, AXES))


def phone(values):
    table = np.column_stack([np.arange(40) / 100, values[:, ::-1]])
    return "seconds_elapsed,z,y,x\n" + rows(table)


EXPORT = {
    "Accelerometer.csv": phone(ACCEL),
    "Gyroscope.csv": phone(GYRO),
    "Gravity.csv": phone(ACCEL.round()),
    "TotalAcceleration.csv": phone(ACCEL[::-1]),
    "Barometer.csv": "time,pressure\n0,1013.2\n1,1013.3\n",
    "Metadata.csv": "version,device name,sampleRateMs\n3,phone,10\n",
    "meta/time.csv": "event,experiment time\nSTART,0.0\n",
}


@pytest.mark.parametrize(
    ("channels", "keys", "values"),
    [
        (AXES[:3], {}, ACCEL[::-1]),
        (AXES[3:], {}, GYRO),
        (AXES[:3], {"sensor": "Accelerometer"}, ACCEL),
        ("xyz", {"sensor": "Gyroscope"}, GYRO),
    ],
)
def test_a_phone_app_s_folder(tmp_path, channels, keys, values):
    write(tmp_path / "data/circle", EXPORT)
    spec = motion_spec(tmp_path, channels, **keys)
    recordings, warnings = load_with_warnings(spec, tmp_path / "data")
    assert_takes(recordings, ["circle"], [values])
    assert "named after another sensor" in warnings


@pytest.mark.parametrize(
    ("files", "channels", "message"),
    [
        (EXPORT, "xyz", "several sensors"),
        ({"Accelerometer.csv": phone(ACCEL)}, AXES, "no single column holds gyro_x"),
        (EXPORT | {"Mystery.csv": phone(GYRO / 90)}, AXES[:3], "Mystery.csv.*an unknown sensor"),
    ],
)
def test_a_phone_app_s_folder_that_leaves_doubt(tmp_path, files, channels, message):
    write(tmp_path / "data/circle", files)
    with pytest.raises(InputError, match=message):
        load_with_warnings(motion_spec(tmp_path, channels), tmp_path / "data")


@pytest.mark.parametrize("form", ["circle_{}_1.txt", "{}/circle.txt", "circle/user2_{}.csv"])
def test_a_sensor_in_each_name(tmp_path, form):
    write(tmp_path / "data", {form.format("accel"): rows(ACCEL), form.format("gyro"): rows(GYRO)})
    assert_takes(
        load_with_warnings(motion_spec(tmp_path), tmp_path / "data")[0], ["circle"], [ACCEL]
    )


def timed(times, first):
    """Three straight lines, which interpolation gives back exactly."""
    return "seconds_elapsed,x,y,z\n" + rows(np.column_stack([times, lines_at(times, first)]))


def lines_at(times, first):
    return np.add.outer(times / 100, [0, 0, 1]) * (1, 100)[first]


@pytest.mark.parametrize("gyro_hz", [100, 230])
@pytest.mark.parametrize(
    "names",
    [
        ("circle-2024-05-01_10-00/TotalAcceleration.csv", "circle-2024-05-01_10-00/Gyroscope.csv"),
        ("circle_2_acc.csv", "circle_2_gyro.csv"),
        ("accel/circle.csv", "gyro/circle.csv"),
    ],
)
def test_two_sensors_files_are_joined_by_their_times(tmp_path, names, gyro_hz):
    accel, gyro = np.arange(1000) / 100, np.arange(0.0135, 11, 1 / gyro_hz)
    gyro = gyro[(gyro < 4.005) | (gyro > 4.505)]
    write(tmp_path / "data", dict(zip(names, (timed(accel, 0), timed(gyro, 1)), strict=True)))
    takes, _ = load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "data")
    assert [take.label for take in takes] == ["circle"] * 2
    for take, start in zip(takes, (0.02, 4.52), strict=True):
        times = take.values[0, 0] * 100 + np.arange(len(take.values)) / 100
        assert times[0] == pytest.approx(start, abs=0.011) and len(times) > 395
        expected = np.hstack([lines_at(times, 0), lines_at(times, 1)])
        np.testing.assert_allclose(take.values, expected, atol=1e-4)


def test_a_warning_about_one_of_two_files_names_that_one(tmp_path):
    times, random = np.arange(300) / 100, np.random.default_rng(0)
    accel, gyro = random.normal(size=(2, 300, 3)) * [[[0.1]], [[20]]] + [0, 0, 1]
    gyro[:, 1], gyro[7, 0] = 0, 1e4
    files = {
        f"circle_{name}.csv": "seconds_elapsed,x,y,z\n" + rows(np.column_stack([times, values]))
        for name, values in (("acc", accel), ("gyro", gyro))
    }
    write(tmp_path / "data", files)
    _, warnings = load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "data")
    assert re.search(r"circle_gyro\.csv: gyro_y never moves", str(warnings))
    assert re.search(r"circle_gyro\.csv: gyro values pass", str(warnings))


@pytest.mark.parametrize(
    ("gyro", "message"),
    [
        (timed(np.arange(300) / 100 + 50, 1), "cover different times"),
        (timed(np.arange(300) % 150 / 100, 1), "start again"),
        (timed(np.arange(150) / 50, 1), "recorded at 50 Hz"),
        ("x,y,z\n" + rows(GYRO), "no times to join them by"),
        ("", "it is empty"),
    ],
    ids=["clock", "restart", "slow", "no times", "empty"],
)
def test_two_files_that_cannot_be_joined_are_refused(tmp_path, gyro, message):
    files = {"Accelerometer.csv": timed(np.arange(300) / 100, 0), "Gyroscope.csv": gyro}
    write(tmp_path / "circle", files)
    with pytest.raises(InputError, match=message):
        load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "circle")


def test_a_message_about_a_unit_names_that_sensors_file(tmp_path):
    times = np.arange(300) / 100
    gyro = timed(times, 0).replace("x,y,z", "x (rad/s),y (rad/s),z (rad/s)")
    write(tmp_path / "circle", {"Accelerometer.csv": timed(times, 0), "Gyroscope.csv": gyro})
    _, warnings = load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "circle")
    assert "Gyroscope.csv: its unit is rad/s" in warnings


@pytest.mark.parametrize(("accel_hz", "gyro_hz"), [(100, 230), (230, 100)])
@pytest.mark.parametrize("damaged", ["accel", "gyro"])
def test_a_damaged_row_is_named_in_its_own_file_only(tmp_path, damaged, accel_hz, gyro_hz):
    lines = {
        sensor: timed(np.arange(0, 4, 1 / rate), index).splitlines()
        for index, (sensor, rate) in enumerate({"accel": accel_hz, "gyro": gyro_hz}.items())
    }
    lines[damaged][200] = lines[damaged][200].rpartition(",")[0]
    write(tmp_path / "circle", {f"{name}.txt": "\n".join(text) for name, text in lines.items()})
    takes, warnings = load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "circle")
    assert re.findall(r"\w+\.txt:201", warnings) == [f"{damaged}.txt:201"]
    assert takes[0].source.endswith("accel.txt:2" if accel_hz == 100 else "accel.txt")


def test_labels_in_the_interpolated_file_alone_are_not_dropped(tmp_path):
    head, *body = timed(np.arange(0, 4, 1 / 230), 0).splitlines()
    accel = "\n".join([f"{head},label", *(f"{line},circle" for line in body)])
    files = {"accel.csv": accel, "gyro.csv": timed(np.arange(400) / 100, 1)}
    write(tmp_path / "data", files)
    with pytest.raises(InputError, match=r"(?s)accel\.csv.*gyro\.csv, which has no labels"):
        load_with_warnings(motion_spec(tmp_path, AXES), tmp_path / "data")


@pytest.mark.parametrize("column", [1, 2, 3])
def test_a_channel_that_is_empty_in_every_row_is_named(read, tmp_path, column):
    table = np.column_stack([np.arange(len(ACCEL)) / 100, ACCEL]).astype(str)
    table[:, column] = ""
    text = "time,ax,ay,az\n" + "".join(",".join(row) + "\n" for row in table)
    with pytest.raises(InputError, match=f"'' in column {column + 1}"):
        read(text, spec=motion_spec(tmp_path))


def test_weightless_values_are_refused_for_a_sensor_that_measures_gravity(read, tmp_path):
    text = "ax,ay,az\n" + rows(np.tile(ACCEL - [0, 0, 1], (12, 1)))
    assert len(read(text, spec=motion_spec(tmp_path))[0]) == 1
    with pytest.raises(InputError, match="gravity was taken out of it"):
        read(text, spec=motion_spec(tmp_path, type="mpu6050"))
