"""What a file says of itself is never dropped or overruled."""

import numpy as np
import pytest

from tests.support.recordings import (
    ACCEL,
    GYRO,
    SENSOR,
    assert_takes,
    load_with_warnings,
    make_spec,
    motion_spec,
    rows,
    write,
)
from tflm_gen.errors import InputError
from tflm_gen.pipeline.sensors.source import AXES

CHANNELS = list(AXES[:3])
XYZ = "x,y,z\n" + rows(ACCEL)
OTHER = "x,y,z\n" + rows(ACCEL[::-1])
SLOW = GYRO / 300


def after(first, values=ACCEL):
    return rows([cell, *row] for cell, row in zip(first, values, strict=True))


@pytest.fixture
def load(tmp_path):
    """Loads one text, or several by their names, from the folder of a label."""

    def load(files, spec=None, **keys):
        write(tmp_path / "data/circle", {"1.txt": files} if isinstance(files, str) else files)
        return load_with_warnings(spec or motion_spec(tmp_path, **keys), tmp_path / "data")[0]

    return load


LOADED = {
    "a header over columns": (
        "time,x,y,z\n" + after(np.arange(40) / 100),
        {"columns": [*CHANNELS, "skip"]},
    ),
    "an order over columns": ("z,y,x\n" + rows(ACCEL[:, ::-1]), {"columns": CHANNELS}),
    "R's row names": ('"x","y","z"\n' + after(range(1, 41)), {"columns": ["skip", *CHANNELS]}),
    "commas over tabs": ("aZ, aY, aX\n" + rows(ACCEL[:, ::-1], "\t"), {}),
    "commas over spaces": ("aZ,aY,aX\n" + rows(ACCEL[:, ::-1], " "), {}),
    "spaces over commas": ("aZ aY aX\n" + rows(ACCEL[:, ::-1]), {}),
    "a far header": ("aZ,aY,aX\n" + "waiting for it\n" * 30 + rows(ACCEL[:, ::-1]), {}),
    "its own title": ("Accelerometer:\n" + rows(ACCEL), {}),
    "a remark on a sensor": ("Calibrating gyro\n" + rows(ACCEL), {}),
    "a title that is asked for": ("Gravity\n" + rows(ACCEL), {"sensor": "Gravity"}),
    "decimal commas": (rows(ACCEL, "; ", "accel: {}").replace(".", ","), {}),
    "decimal commas in brackets": (rows(ACCEL, "; ", "[{}]").replace(".", ","), {}),
    "named decimal commas": (
        "".join("ax:{} ay:{} az:{}\n".format(*row) for row in ACCEL).replace(".", ","),
        {},
    ),
    "a sensor's folder": ({"wrist/1.csv": XYZ}, {"sensor": "wrist"}),
    "a sensor's file": ({"wrist_acc.csv": XYZ, "ankle_acc.csv": OTHER}, {"sensor": "wrist"}),
    "a measured position": ("position,x,y,z\n" + after(range(40)), {}),
}


@pytest.mark.parametrize(("files", "keys"), LOADED.values(), ids=LOADED)
def test_loaded(load, files, keys):
    assert_takes(load(files, **keys), ["circle"], [ACCEL])


WRIST, ABSENT = {"sensor": "wrist"}, "`recordings.sensor` is wrist, but nothing"
SEVERAL = r"several sensors .*`recordings: \{sensor: "
REFUSED = {
    "R's row names": ('"x","y","z"\n' + after(range(1, 41)), {}, r"recordings: \{columns"),
    "another folder": ({"wrist/1.csv": XYZ, "ankle/1.csv": OTHER}, WRIST, ABSENT),
    "other files": ({"hip_acc.csv": XYZ, "ankle_acc.csv": OTHER}, WRIST, ABSENT),
    "another cell": ("sensor,x,y,z\n" + after(["ankle"] * 40), WRIST, ABSENT),
    "other headings": ("ankle_acc_x,ankle_acc_y,ankle_acc_z\n" + rows(ACCEL), WRIST, ABSENT),
    "two files": ({"wrist_acc.csv": XYZ, "ankle_acc.csv": OTHER}, {}, SEVERAL),
    "sensor_no": ("sensor_no,x,y,z\n" + after([1, 2] * 20), {}, SEVERAL),
    "imu_num": ("imu_num,x,y,z\n" + after([1, 2] * 20), {}, SEVERAL),
    "location": ("location,x,y,z\n" + after((["hip"] * 5 + ["arm"] * 5) * 4), {}, SEVERAL),
    "a title": ("Gyroscope\n" + rows(SLOW), {}, "names another sensor"),
    "sections": (f"Accelerometer\n{XYZ}\nGyroscope\nx,y,z\n{rows(SLOW)}", {}, "titles of several"),
    "titles in turn": (
        "Accelerometer:\n X = 0.1\n Y = 0.2\n Z = 1.0\nGyroscope:\n X = 0.3\n Y = 0.1\n Z = 0.2\n"
        * 20,
        {},
        "titles of several",
    ),
}


@pytest.mark.parametrize(("files", "keys", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(load, files, keys, message):
    with pytest.raises(InputError, match=message):
        load(files, **keys)


def test_the_spec_s_columns_say_whose_bare_axes_are(load):
    files = {"Accelerometer.csv": XYZ, "session2.csv": XYZ}
    assert_takes(load(files, columns=CHANNELS), ["circle"] * 2, [ACCEL] * 2)


def test_the_spec_s_columns_name_what_a_header_leaves_open(load):
    text = "who,x,y,z\n" + after([1] * 20 + [2] * 20)
    assert_takes(load(text, columns=["take", *CHANNELS]), ["circle"] * 2, np.split(ACCEL, 2))


@pytest.mark.parametrize(
    ("gravity", "names"),
    [
        (True, ("TotalAcceleration", "Accelerometer")),
        (False, ("Accelerometer", "TotalAcceleration")),
        (False, ("LinearAcceleration", "Accelerometer")),
    ],
)
def test_gravity_chooses_among_accelerations(load, tmp_path, gravity, names):
    accel = SENSOR["accel"] | {"gravity": gravity}
    spec = make_spec(tmp_path, sensor=SENSOR | {"channels": CHANNELS, "accel": accel, "gyro": None})
    files = {f"{names[0]}.csv": XYZ, f"{names[1]}.csv": OTHER}
    assert_takes(load(files, spec), ["circle"], [ACCEL])


@pytest.mark.parametrize(
    ("heading", "step"),
    [("sec", 0.01), ("secs", 0.01), ("msec", 10), ("Zeit (ms)", 10), ("us", 1e4), ("nanos", 1e7)],
)
def test_a_rising_column_with_a_unit_of_time_is_the_clock(load, heading, step):
    times = (np.arange(40) + np.repeat([0, 500], 20)) * step
    assert_takes(load(f"{heading},x,y,z\n" + after(times)), ["circle"] * 2, np.split(ACCEL, 2))


@pytest.mark.parametrize(("unit", "size"), [("/rad/s", np.pi / 180), ("_rpm", 1 / 6)])
def test_a_unit_after_a_heading_is_converted(load, unit, size):
    text = rows([[name + unit for name in AXES[3:]], *GYRO * size])
    np.testing.assert_allclose(load(text, channels=AXES[3:])[0].values, GYRO, rtol=1e-5)
