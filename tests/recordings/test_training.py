"""Training windows, splicing, splits and `predict`."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.pipeline import CPipeline, classifier
from tests.support.pipeline import write_spec as write_with_model
from tests.support.recordings import LABELS, SENSOR, make_spec, motion_spec, rows, write
from tflm_gen import (
    InputError,
    Recording,
    load_recordings,
    model_inputs,
    predict,
    save_recordings,
    splice,
    split_recordings,
    training_windows,
)
from tflm_gen.api import RecordingWarning, Span
from tflm_gen.pipeline.sensors.source import AXES

PLAIN = {"type": "custom", "rate_hz": 10, "channels": ["a"]}


def plain_spec(folder, hop=5, **keys):
    keys = {"decision": {"background": ["idle"]}} | keys
    return make_spec(folder, sensor=PLAIN, window={"size": 20, "hop": hop}, **keys)


def marked(lengths, pause):
    """Ones in each gesture, and zeros around them."""
    starts = np.cumsum([pause, *np.add(lengths, pause)])
    spans = tuple(Span("circle", a, a + n) for a, n in zip(starts.tolist(), lengths, strict=False))
    values = np.zeros((starts[-1], 1))
    for span in spans:
        values[span.start : span.end] = 1
    return Recording("", values, "session.csv", spans=spans)


@pytest.mark.filterwarnings("ignore:.*most windows have no label")
@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 45), min_size=1, max_size=5), st.integers(1, 20))
def test_each_gesture_gives_a_window(tmp_path_factory, lengths, hop):
    spec = plain_spec(tmp_path_factory.mktemp("spec"), hop)
    recording = marked(lengths, 40)
    for number, span in enumerate(recording.spans):
        recording.values[span.start : span.end] = number + 1
    inputs, _ = model_inputs(spec, [recording])
    assert set(inputs.max(axis=(1, 2))) == set(range(1, len(lengths) + 1))


def test_gestures_that_no_window_holds_are_named(tmp_path):
    spec, crowded = plain_spec(tmp_path), marked([30, 2, 30], 1)
    with pytest.warns(RecordingWarning, match="session.csv: some of its gestures fill no window"):
        model_inputs(spec, [crowded])
    with pytest.warns(RecordingWarning, match="session.csv: some of its gestures are too close"):
        training_windows(spec, [crowded])


@pytest.mark.parametrize("length", [10, 20, 21])
def test_shifted_and_partial_windows_hold_their_shares(length, tmp_path):
    inputs, labels, shares = training_windows(plain_spec(tmp_path), [marked([length] * 9, 40)])
    np.testing.assert_allclose(inputs.sum(axis=(1, 2)) / min(length, 20), shares)
    assert Counter(labels.tolist()) == {0: 72, 2: 36}
    assert (shares[labels == 0].min(), shares[labels == 2].max()) == pytest.approx((0.8, 0.4))
    assert {(window[0, 0], window[-1, 0]) for window in inputs[labels == 2]} >= {(0, 1), (1, 0)}


def test_beyond_a_take_the_sensor_is_still_or_gives_the_rest(tmp_path):
    spec = motion_spec(tmp_path, AXES)
    take = Recording("circle", np.array([[0, 0, 1, 0, 0, 125], [0, 1, 0, 0, 0, 125.0]]))
    inputs = training_windows(spec, [take], least=1, shifted=30).inputs
    assert {tuple(window[:, 2]) for window in inputs} == {(1, 0, 0, 0), (1, 1, 0, 0), (1, 1, 1, 0)}
    assert (inputs[..., 5].sum(axis=1) == 250).all()
    rest = [Recording("background", np.full((1, 6), 0.5))]
    inputs = training_windows(spec, [take], least=1, rest=rest).inputs
    assert (inputs[..., 0].sum(axis=1) == 1).all()


@pytest.mark.parametrize("window", [{"size": 4}, {"size": 4, "fit": "resample"}])
def test_both_sensors_turn_together_by_no_more_than_the_angle(window, tmp_path):
    spec = make_spec(tmp_path, sensor=SENSOR | {"channels": list(AXES)}, window=window)
    take = Recording("circle", np.tile([0, 0, 1, 0, 0, 1000.0], (4, 1)))
    inputs = training_windows(spec, [take], shifted=50, least=1, degrees=10).inputs[:, 0]
    np.testing.assert_allclose(inputs[:, :3], inputs[:, 3:] / 1000, atol=2e-4)
    assert 7 < np.degrees(np.arcsin(np.hypot(inputs[:, 0], inputs[:, 1]))).max() <= 10.02


@pytest.mark.parametrize(("swing", "partial"), [(0, 0), (0.5, 4)], ids=["pose", "movement"])
def test_a_pose_that_is_held_on_is_no_background(swing, partial, tmp_path):
    sensor = SENSOR | {"channels": list(AXES[:3]), "gyro": None}
    spec = make_spec(tmp_path, sensor=sensor, window={"size": 20}, decision={"background": "idle"})
    values = np.random.default_rng(0).normal([0.7, 0, 0.7], [0.02, 0.02 + swing, 0.02], (20, 3))
    assert Counter(training_windows(spec, [Recording("circle", values)]).labels)[2] == partial


def test_ordinary_life_trains_the_background_class(tmp_path):
    life, gesture = Recording("background", np.zeros((220, 1)), "day.csv"), marked([10], 20)
    assert model_inputs(plain_spec(tmp_path), [life])[1].tolist() == [2] * 41
    assert training_windows(plain_spec(tmp_path), [life]).labels.tolist() == [2] * 41
    for windows in (model_inputs, training_windows):
        with pytest.warns(RecordingWarning, match="day.csv: the model has no one class"):
            assert set(windows(plain_spec(tmp_path, decision={}), [life, gesture])[1]) == {0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"partial": 1}, "need one class"),
        ({"degrees": 5}, "only all three axes"),
        ({"least": 80}, "from 0 to 1"),
        ({"shifted": 0}, "1 or more"),
    ],
)
def test_a_script_s_mistakes(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        training_windows(plain_spec(tmp_path, decision={}), [marked([10], 20)], **keys)


def test_a_spliced_stream_holds_each_take_under_its_label(tmp_path):
    takes = [Recording(LABELS[n % 2], np.full((n + 3, 1), n)) for n in range(6)]
    joined = splice(plain_spec(tmp_path), takes, pause_s=1)
    found = {(s.label, *joined.values[s.start : s.end, 0]) for s in joined.spans}
    assert found == {(take.label, *take.values[:, 0]) for take in takes}
    assert all(
        10 <= b.start - a.end <= 20 for a, b in zip(joined.spans, joined.spans[1:], strict=False)
    )


def test_people_are_known_by_names_and_columns_and_stay_so(tmp_path):
    spec, some = plain_spec(tmp_path), rows([[1.5]] * 20)
    table = "a,Subject ID\n" + rows([[1.5, "Zoë"]] * 20 + [[2.5, "7"]] * 20)
    names = ["circle_person03.csv", "subject-Ana/circle.csv", "user_data/circle.csv"]
    write(tmp_path / "data", dict.fromkeys(names, some) | {"idle.csv": table})
    recordings = load_recordings(spec, tmp_path / "data")
    assert [one.person for one in recordings] == ["3", "Zoë", "7", "ana", ""]
    save_recordings(spec, recordings, tmp_path / "copy")
    again = load_recordings(spec, tmp_path / "copy")
    assert {one.person for one in again} == {one.person for one in recordings}
    with pytest.raises(InputError, match=r"user_data/circle.csv:1: its person is not known"):
        split_recordings(recordings, by="person")


@pytest.mark.parametrize("by", ["recording", "file", "person", lambda one: one.person])
def test_a_split_keeps_groups_whole_and_labels_even(by):
    recordings = [
        Recording(label, np.zeros((1, 1)), f"{person}{label}.csv:{n}", person=person)
        for person in "abcdefgh"
        for label in LABELS
        for n in range(3)
    ]
    training, testing = split_recordings(recordings, by=by)
    assert Counter(one.label for one in testing) == dict.fromkeys(LABELS, 6)
    key = {"recording": id, "file": lambda one: one.file}.get(by, lambda one: one.person)
    assert not set(map(key, training)) & set(map(key, testing))
    assert len(training) == 54


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_predict_gives_the_chip_s_confidences(dtype, tmp_path):
    keys = {"sensor": SENSOR | {"gyro": None, "channels": list(AXES[:3])}, "window": {"size": 8}}
    chip = CPipeline(write_with_model(tmp_path, classifier([8, 3], dtype=dtype), **keys))
    values = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    results = [chip.classify() for _ in chip.windows(chip.plan.pipeline.sample.stored(values))]
    inputs, _ = model_inputs(chip.spec, [Recording(chip.spec.labels[0], values)])
    found = predict(chip.spec, inputs)
    assert found.argmax(axis=1).tolist() == [result.label for result in results]
    np.testing.assert_allclose(found.max(axis=1), [r.confidence for r in results], atol=1e-4)
    for wrong in (inputs.swapaxes(1, 2), inputs[0]):
        with pytest.raises(InputError, match="what `model_inputs` gives"):
            predict(chip.spec, wrong)
