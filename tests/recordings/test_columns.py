"""Headings, rows without them, and `recordings.columns`."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.recordings import ACCEL, GYRO, assert_takes, motion_spec, rows
from tflm_gen.errors import InputError
from tflm_gen.pipeline.sensors.source import AXES

TIMES = np.arange(40) * 10
CHANNELS = list(AXES[:3])


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return motion_spec(tmp_path_factory.mktemp("spec"), unit="m/s2")


@pytest.mark.parametrize(
    "form",
    [
        "Linear Acceleration {} (m/s^2)",
        "accel_ms2_{}",
        "acc_m_s2_{}",
        "userAcceleration.{}",
        "accelerometerAcceleration{}(m/s2)",
        "mpu6050.accel.{}",
        "wrist_acc_{} [m/s²]",
        "Beschleunigung {} (m/s^2)",
        "LinAcc{}",
        "Ac{}",
        "{}acc",
        "{}-axis (m/s^2)",
        "acc[{}]",
    ],
)
def test_qualified_headings(read, form):
    headings = [form.format(axis.upper() if form[-1] == "}" else axis) for axis in "zyx"]
    others = ["Absolute acceleration (m/s^2)", "gravity.x", "Gyroscope x (rad/s)", "accel_bias_x"]
    values = ACCEL * 9.75
    text = rows([others + headings, *([1.5, 2.5, 3.5, 4.5, *row[::-1]] for row in values)])
    assert_takes(read(text)[0], ["circle"], [values])


def test_the_plain_acceleration_is_chosen_unless_the_spec_names_another(read, tmp_path):
    header = [
        f"{name} {axis}" for name in ("Linear Acceleration", "Acceleration") for axis in "xyz"
    ]
    text = rows([header, *np.hstack([ACCEL - [0, 0, 1], ACCEL])])
    assert_takes(read(text, spec=motion_spec(tmp_path))[0], ["circle"], [ACCEL])
    spec = motion_spec(tmp_path, sensor="linear")
    assert_takes(read(text, spec=spec)[0], ["circle"], [ACCEL - [0, 0, 1]])


def test_two_sensors_side_by_side(read, tmp_path):
    header = [f"{place}_acc_{axis}" for place in ("wrist", "ankle") for axis in "xyz"]
    text = rows([header, *np.hstack([ACCEL[::-1], ACCEL])])
    with pytest.raises(InputError, match="no single column holds accel_x"):
        read(text, spec=motion_spec(tmp_path))
    for keys in ({"sensor": "ankle"}, {"columns": ["skip"] * 3 + CHANNELS}):
        assert_takes(read(text, spec=motion_spec(tmp_path, **keys))[0], ["circle"], [ACCEL])


@pytest.mark.parametrize(
    "form",
    ["4,circle,{row};", "33,Circle,{time}000000,{row};", "{time},circle,{row}", "{row},circle;"],
)
def test_rows_like_wisdm_s(read, tmp_path, form):
    lines = (
        form.format(time=t, row=rows([row]).strip()) for t, row in zip(TIMES, ACCEL, strict=True)
    )
    assert_takes(read("\n".join(lines), "watch.txt", motion_spec(tmp_path))[0], ["circle"], [ACCEL])


@pytest.mark.parametrize(
    ("form", "columns"),
    [
        ("{row},{time}", [*CHANNELS, "time"]),
        ("17,{time},{row},21.5", ["take", "time", *CHANNELS, "skip"]),
        ("B,{row};", ["skip", *CHANNELS]),
        ("0.5,0.25,0.75,{row}", [*AXES[3:], *CHANNELS]),
        ("2,{row}", ["subject", *CHANNELS]),
    ],
)
def test_the_spec_settles_what_a_row_does_not_say(read, tmp_path, form, columns):
    lines = (
        form.format(time=t, row=rows([row]).strip()) for t, row in zip(TIMES, ACCEL, strict=True)
    )
    text = "\n".join(lines)
    with pytest.raises(InputError, match=r"recordings(: \{|\.)columns"):
        read(text, spec=motion_spec(tmp_path))
    assert_takes(read(text, spec=motion_spec(tmp_path, columns=columns))[0], ["circle"], [ACCEL])


def test_the_spec_s_columns_serve_windows_and_unknown_headings(read, tmp_path):
    spec = motion_spec(tmp_path, columns=["skip", *CHANNELS[::-1]])
    windows = rows(ACCEL[:, ::-1].reshape(10, 12), form="9,{}")
    assert_takes(read(windows, spec=spec)[0], ["circle"] * 10, ACCEL.reshape(10, 4, 3))
    headed = "p,q,r,s\n" + rows(ACCEL[:, ::-1], form="9,{}")
    assert_takes(read(headed, spec=spec)[0], ["circle"], [ACCEL])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gx,gy,gz\n" + rows(GYRO), "its axes are of gyro"),
        ("x (rad/s),y (rad/s),z (rad/s)\n" + rows(GYRO), "its axes are of gyro"),
        (
            rows(ACCEL, form="9,{}"),
            "a row has 4 cells, which `recordings.columns` does not describe",
        ),
    ],
)
def test_the_spec_s_columns_never_overrule_a_file(read, tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, spec=motion_spec(tmp_path, columns=CHANNELS))


CELLS = {
    "time": lambda row: row * 10,
    "subject": lambda row: 14,
    "label": lambda row: "circle",
    "temperature": lambda row: 21.5 + row % 3 / 4,
    "note": lambda row: "ok",
}


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    order=st.permutations([*CELLS, "channels"]),
    count=st.integers(0, 5),
    delimiter=st.sampled_from([",", ";", "\t", ", ", " "]),
    ending=st.sampled_from(["", ";", ",", " "]),
    said_by=st.sampled_from(["header", "spec", "nothing"]),
)
def test_any_layout_is_read_right_or_refused(
    read, tmp_path, order, count, delimiter, ending, said_by
):
    order = [name for name in order if name in ("channels", *order[:count])]
    ending = ending if ending != "," else delimiter
    names = [part for name in order for part in (CHANNELS if name == "channels" else [name])]
    table = [
        [cell for name in order for cell in (row if name == "channels" else [CELLS[name](index)])]
        for index, row in enumerate(ACCEL)
    ]
    text = rows([names] * (said_by == "header") + table, delimiter, "{}" + ending)
    spec = motion_spec(tmp_path, **({"columns": names} if said_by == "spec" else {}))
    try:
        assert_takes(read(text, spec=spec)[0], ["circle"], [ACCEL])
    except InputError as error:
        assert said_by == "nothing"
        assert "recordings" in str(error)
