"""A spec in raw counts or in mg."""

import numpy as np
import pytest

from tests.support.graphs import gesture_cnn
from tests.support.pipeline import NO_FPU, portable_files, run_golden, write_spec
from tests.support.recordings import ACCEL, GYRO, SENSOR, make_spec, motion_spec, rows
from tflm_gen.errors import InputError
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.project.planner import make_plan
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.own_format import head_text, rows_text

SIZES = {"g": 1, "mg": 1000, "m/s2": 9.80665, "counts": 2048}
COUNTS = {"accel": {"range_g": 2, "unit": "counts"}, "gyro": {"range_dps": 250, "unit": "counts"}}
SIX = SENSOR | COUNTS | {"channels": list(AXES)}


@pytest.mark.parametrize("wanted", ["mg", "counts"])
@pytest.mark.parametrize("stated", SIZES)
def test_a_stated_unit_is_converted(tmp_path, read, wanted, stated):
    text = f"x ({stated}),y ({stated}),z ({stated})\n" + rows(ACCEL * SIZES[stated])
    (take,), _ = read(text, spec=motion_spec(tmp_path, unit=wanted))
    np.testing.assert_allclose(take.values, ACCEL * SIZES[wanted], rtol=1e-6)


def test_values_with_no_unit_are_the_specs_unless_gravity_says_otherwise(tmp_path, read):
    spec, counts = motion_spec(tmp_path, unit="counts"), np.rint(ACCEL * 2048)
    (take,), warnings = read("x,y,z\n" + rows(counts), spec=spec)
    assert (take.values == counts).all() and not warnings
    with pytest.raises(InputError, match="the size that it has in g"):
        read("x,y,z\n" + rows(ACCEL), spec=spec)


@pytest.mark.parametrize(("unit", "size"), [("counts", 2048), ("g", 1)])
def test_counts_that_were_saved_keep_their_meaning_when_the_range_changes(
    tmp_path, read, unit, size
):
    old = make_spec(tmp_path, sensor=SIX)
    values = np.rint(np.hstack([ACCEL * 16384, GYRO * 10]))
    (take,), warnings = read(",".join(AXES) + "\n" + rows(values), spec=old)
    saved = head_text(expected_by(old), take) + rows_text(take, 1)
    (again,), _ = read(saved, spec=motion_spec(tmp_path, unit=unit))
    np.testing.assert_allclose(again.values, ACCEL * size, atol=1e-4 * size)
    assert not warnings


def test_saved_counts_of_an_st_gyroscope_are_70_mdps_each(tmp_path, read):
    st = SIX | {"type": "lsm6dso", "sda": 4, "scl": 5}
    old = make_spec(tmp_path, sensor=st | {"gyro": {"range_dps": 2000, "unit": "counts"}})
    values = np.rint(np.hstack([ACCEL * 16384, GYRO * 10]))
    (take,), _ = read(",".join(AXES) + "\n" + rows(values), spec=old)
    saved = head_text(expected_by(old), take) + rows_text(take, 1)
    new = make_spec(tmp_path, sensor=st | {"gyro": {"range_dps": 1000, "unit": "dps"}})
    (again,), _ = read(saved, spec=new)
    np.testing.assert_allclose(again.values[:, 3:], values[:, 3:] * 0.07, rtol=1e-6)


def test_the_model_is_given_the_counts_themselves(tmp_path):
    windows = np.random.default_rng(0).integers(-32768, 32768, (2, 4, 6))
    assert (Pipeline(make_spec(tmp_path, sensor=SIX)).cut_windows(windows).inputs == windows).all()


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_golden_tests_pass(tmp_path, dtype):
    keys = {"window": {"size": 40, "trigger": {"threshold": 40_000}}, "board": NO_FPU}
    keys |= {"sensor": SIX, "normalize": {"mean": [0, 0, 9000, 0, 0, 0], "std": [12_000]}}
    plan = make_plan(write_spec(tmp_path, gesture_cnn(dtype, channels=6), **keys))
    done = run_golden(plan, portable_files(plan), tmp_path / "project")
    assert done.returncode == 0, done.stdout


def test_a_threshold_that_gravity_passes_is_refused_in_counts(tmp_path):
    with pytest.raises(InputError, match="gravity alone adds up to 16384 counts"):
        make_spec(tmp_path, sensor=SIX, window={"size": 4, "trigger": {"threshold": 100}})
