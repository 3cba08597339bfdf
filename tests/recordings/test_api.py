import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.recordings import (
    LABELS,
    SENSOR,
    TAKES,
    assert_takes,
    load_with_warnings,
    make_spec,
)
from tflm_gen.api import (
    Recording,
    RecordingWarning,
    Span,
    load_recordings,
    model_inputs,
    save_recordings,
)
from tflm_gen.errors import InputError

STREAM = TAKES.reshape(-1, 3)

# Users keep their recordings for good, so this text must always be read.
STORED = """\
# tflm-gen recording: 1
# label: left swipe
# split: testing
# rate_hz: 100
# accel_range_g: 4
# gyro_range_dps: 2000
take,accel_x (g),accel_z (g),gyro_y (dps)
1,0.5,-1.0,250.0
1,0.25,0.1,0.0
2,0.5,-1.0,250.0
"""
STORED_TAKES = [[[0.5, -1, 250], [0.25, 0.1, 0]], [[0.5, -1, 250]]]


def test_our_format_is_fixed(tmp_path, spec, read):
    takes = [Recording("left swipe", np.array(take), split="testing") for take in STORED_TAKES]
    (path,) = save_recordings(spec, takes, tmp_path)
    assert path == tmp_path / "testing" / "left_swipe-001.csv"
    assert path.read_bytes() == STORED.encode()
    from_spreadsheet = STORED.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n")
    for text in (STORED, from_spreadsheet):
        recordings, warnings = read(text, "stored.csv")
        assert_takes(recordings, ["left swipe"] * 2, STORED_TAKES)
        assert (recordings[0].split, warnings) == ("testing", "")


def test_our_format_outlives_a_change_of_spec(tmp_path, read):
    changes = {"rate_hz": 50, "channels": ["accel_z"], "accel": {"range_g": 8, "unit": "m/s2"}}
    spec = make_spec(tmp_path, sensor=SENSOR | changes | {"gyro": None})
    recordings, warnings = read(STORED, "stored.csv", spec)
    np.testing.assert_allclose(recordings[0].values, [[(-1 + 0.1) / 2 * 9.80665]], rtol=1e-6)
    assert "recorded at 100 Hz, and resampled" in warnings
    assert "accel_range_g 4, but the spec's range is 8" in warnings


def test_a_later_format_is_refused(read):
    with pytest.raises(InputError, match="it is in format 2"):
        read(STORED.replace("recording: 1", "recording: 2"), "stored.csv")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("circle/circle-001.csv", "labels itself 'left swipe', but its folder says 'circle'"),
        ("circle/left_swipe-001.csv", "its folder says 'circle'"),
        ("circle-001.csv", "its name says 'circle'"),
        ("training/left_swipe-001.csv", "it is for testing, but its folder is for training"),
    ],
)
def test_a_moved_file_that_contradicts_its_place_is_refused(read, name, message):
    with pytest.raises(InputError, match=message):
        read(STORED, name)


def test_the_folder_of_collect_may_be_named_like_a_label(read, tmp_path):
    spec = make_spec(tmp_path, name="circle")
    assert read(STORED, "circle/left_swipe-001.csv", spec)[0][0].label == "left swipe"


def test_saving_never_overwrites(tmp_path, spec):
    paths = [save_recordings(spec, [Recording("idle", take)], tmp_path)[0] for take in TAKES]
    assert len(set(paths)) == 3
    assert_takes(load_recordings(spec, tmp_path), ["idle"] * 3)


@given(
    label=st.sampled_from(["=1+1", "-x", "@a", 'a,"b";c', "../up", "é ü", "007", "50%25", "con"]),
    channel=st.sampled_from(["=cmd", "+a", "flex 1", "a,b", "ü", "time", "f(x)", "flex_g"]),
    values=arrays(np.float32, (6, 2), elements=st.floats(-(2.0**100), 2.0**100, width=32)),
)
def test_any_text_and_number_comes_back(tmp_path_factory, label, channel, values):
    folder = tmp_path_factory.mktemp("saved")
    sensor = {"type": "custom", "rate_hz": 10, "channels": [channel, "other"]}
    spec = make_spec(folder, labels=[label, "rest"], sensor=sensor)
    spans = (Span("rest", 0, 1), Span(label, 3, 6))
    saved = [Recording(label, values), Recording("", values, spans=spans)]
    paths = save_recordings(spec, saved, folder)
    loaded = load_recordings(spec, *paths)
    assert_takes(loaded, [label, ""], [values, values])
    assert loaded[1].spans == spans
    for path in paths:
        assert path.parent == folder
        for cells in csv.reader(path.read_text(encoding="utf-8").splitlines()):
            for cell in cells:
                assert not cell.startswith(tuple("=+-@")) or float(cell) <= 0


def test_camera_clips_come_back(tmp_path):
    sensor = {"type": "camera", "rate_hz": 5, "camera": {"pixel_range": [0, 1]}}
    spec = make_spec(tmp_path, sensor=sensor, target=None, board="esp32-s3-eye", encoder="e.tflite")
    clips = np.random.default_rng(0).integers(0, 256, (3, 4, 96, 96, 3), np.uint8)
    paths = save_recordings(spec, map(Recording, LABELS, clips), tmp_path)
    recordings, warnings = load_with_warnings(spec, *paths)
    assert_takes(recordings, LABELS, clips)
    assert not warnings
    np.savez(tmp_path / "idle.npz", x=clips / 255)
    with pytest.raises(InputError, match=r"96, 96, 3\] of RGB uint8"):
        load_recordings(spec, tmp_path / "idle.npz")


def test_inputs_are_windows_of_counts_normalized(tmp_path):
    spec = make_spec(tmp_path, normalize={"mean": [1, 0, 0], "std": [2, 1, 100]})
    inputs, labels = model_inputs(spec, [Recording("idle", TAKES[0]), Recording("circle", STREAM)])
    steps = np.array([4, 4, 2000]) / 32768
    wanted = (np.round(STREAM / steps) * steps - [1, 0, 0]) / [2, 1, 100]
    assert labels.tolist() == [2, 0, 0, 0, 0, 0]
    assert inputs.dtype == np.float32
    np.testing.assert_allclose(inputs, [wanted[i : i + 4] for i in (0, 0, 2, 4, 6, 8)], rtol=1e-6)


def test_a_window_needs_one_label_or_one_whole_gesture(tmp_path):
    spec = make_spec(tmp_path, decision={"background": ["idle"]})
    spans = (Span("idle", 0, 5), Span("circle", 5, 7), Span("idle", 7, 12))
    inputs, labels = model_inputs(spec, [Recording("", STREAM, spans=spans)])
    assert labels.tolist() == [2, 0, 2]
    np.testing.assert_allclose(inputs[:, 0], STREAM[[0, 4, 8]], atol=0.04)


def test_takes_without_a_window_are_never_lost_in_silence(spec):
    whole, short = Recording("idle", TAKES[0]), Recording("idle", TAKES[0, :3], "short.csv")
    with pytest.warns(RecordingWarning, match="short.csv: takes shorter than the window of 4"):
        assert len(model_inputs(spec, [whole, short])[1]) == 1
    with pytest.raises(InputError, match="2 of 3 takes are shorter"):
        model_inputs(spec, [whole, short, short])


def test_a_triggered_spec(tmp_path):
    spec = make_spec(tmp_path, window={"size": 4, "trigger": {"threshold": 100}})
    still, burst = np.zeros((12, 3)), np.zeros((12, 3))
    burst[5:7, 2] = 500
    takes = [Recording("idle", still[:4]), Recording("idle", still), Recording("circle", burst)]
    with pytest.warns(RecordingWarning, match="the trigger starts no whole window"):
        inputs, labels = model_inputs(spec, takes)
    assert labels.tolist() == [2, 0]
    assert inputs[1, :, 2].tolist() == [500, 500, 0, 0]


def test_a_take_may_start_at_its_trigger_but_the_rest_of_a_damaged_one_may_not(tmp_path, read):
    spec = make_spec(tmp_path, window={"size": 4, "trigger": {"threshold": 100}})
    burst = "0,0,500\n" * 6
    takes, _ = read(burst + "0,0\n" + burst, "circle.log", spec)
    with pytest.warns(RecordingWarning, match="circle.log:8: the trigger starts no whole window"):
        assert len(model_inputs(spec, takes)[1]) == 1


@pytest.mark.parametrize(
    ("recording", "message"),
    [(Recording("wave", STREAM), "'wave' is not"), (Recording("idle", STREAM.T), "are .3, 12.")],
)
def test_a_script_s_mistakes(spec, recording, message):
    with pytest.raises(InputError, match=message):
        model_inputs(spec, [recording])
