"""`eval` and the API on takes of any length, cleared windows and uncalibrated recordings."""

import numpy as np
import pytest

from tests.evaluation.test_eval import SENSOR, looks_like, scores
from tests.support.pipeline import CPipeline, classifier
from tests.support.pipeline import write_spec as write_with_model
from tests.support.recordings import LABELS, rows, write_largest_channel_model, write_spec
from tflm_gen.api import (
    Recording,
    RecordingWarning,
    Span,
    load_recordings,
    load_spec,
    model_inputs,
    save_recordings,
)
from tflm_gen.commands.evaluation.clearing import follow_with_clearing
from tflm_gen.errors import InputError
from tflm_gen.recordings.resampling import resample
from tflm_gen.verify.recognizer import Recognizer, Runnable


def evaluated(folder, takes, source="custom", **window):
    write_largest_channel_model(folder / "model.tflite")
    spec = write_spec(
        folder, sensor=SENSOR | {"type": source}, window={"size": 4, "fit": "resample"} | window
    )
    save_recordings(load_spec(spec), takes, folder / "data")
    return scores(spec, folder / "data")


def test_every_take_is_scored_but_those_that_the_chip_would_drop(tmp_path):
    takes = [Recording(LABELS[n % 2], looks_like(n % 2, n)) for n in (1, 2, 4, 9, 20, 21)]
    found = evaluated(tmp_path, takes, shortest=2, longest=20)
    assert (found["correct"], found["samples"]) == (4, 4)
    assert (found["left_out"]["too_short_takes"], found["left_out"]["too_long_takes"]) == (1, 1)
    assert any("`window.longest`" in warning for warning in found["warnings"])


def test_each_label_of_a_stream_is_a_marked_take(tmp_path):
    values = np.vstack([looks_like(0, 7), np.zeros((5, 3)), looks_like(1, 2)])
    stream = Recording("", values, spans=(Span(LABELS[0], 0, 7), Span(LABELS[1], 12, 14)))
    found = evaluated(tmp_path, [stream])
    assert (found["correct"], found["samples"], found["continuous"]["hits"]) == (2, 2, 2)


@pytest.mark.parametrize(("source", "warns"), [("custom", True), ("serial", False)])
def test_a_take_that_its_recording_cuts_short_is_scored(source, warns, tmp_path):
    takes = [Recording(LABELS[0], looks_like(0, 6))]
    found = evaluated(tmp_path, takes, source, trigger={"threshold": 1}, quiet={"ms": 200})
    assert found["correct"] == 1
    assert any("ends before its take does" in warning for warning in found["warnings"]) == warns


@pytest.mark.parametrize("start", [{}, {"zero_start": 3}], ids=["empty", "zeros"])
def test_events_that_clear_the_window_come_when_the_chip_raises_them(start, tmp_path):
    decision = {"clear_window": True, "min_confidence": 0.5, "average": 2}
    keys = {"sensor": SENSOR, "window": {"size": 8, "hop": 2} | start, "decision": decision}
    chip = CPipeline(write_with_model(tmp_path, classifier([8, 3]), **keys))
    values = np.random.default_rng(0).normal(size=(900, 3)).astype(np.float32)
    values[300:500] = 0
    results = {end: chip.classify() for end in chip.windows(values)}
    pipeline, recognizer = chip.plan.pipeline, Recognizer(chip.spec, Runnable.of(chip.graph))
    _, (held,), (rejected,) = pipeline.rows(values[None])
    decider, ends = follow_with_clearing(recognizer, pipeline, held, rejected)
    assert ends.tolist() == list(results)
    events = [(end, result.label) for end, result in results.items() if result.event]
    assert [(event.sample, event.label) for event in decider.events] == events
    assert len(events) > 5


def test_recordings_that_are_not_calibrated_open_with_the_calibration(tmp_path):
    sensor = SENSOR | {"channels": ["gyro_x"], "gyro": {"range_dps": 32768, "unit": "dps"}}
    keys = {"sensor": sensor, "calibration": {"samples": 3}, "recordings": {"calibrated": False}}
    spec = load_spec(write_spec(tmp_path, **keys))
    values = np.array([[5, 6, 7, 16, 26, 36, 46]], float).T
    inputs, _ = model_inputs(spec, [Recording(LABELS[0], values)])
    assert inputs.ravel().tolist() == [10, 20, 30, 40]
    with pytest.raises(InputError, match="no rest of 3 samples"):
        model_inputs(spec, [Recording(LABELS[0], values[2:])])


def loaded(folder, name, text, **keys):
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data" / name).write_text(text)
    spec = write_spec(folder, sensor=SENSOR | {"rate_hz": 100}, **keys)
    return load_recordings(load_spec(spec), folder / "data")


def test_a_short_gap_does_not_make_two_gestures_of_one_take(tmp_path):
    times = np.r_[0:300:10, 450:700:10, 2000:2300:10]
    text = "time (ms),a,b,c\n" + rows([time, time % 7, time % 9, time % 11] for time in times)
    with pytest.warns(RecordingWarning, match="a short gap"):
        takes = loaded(tmp_path, f"{LABELS[0]}.csv", text, window={"size": 4, "fit": "resample"})
    assert [len(take.values) for take in takes] == [55, 30]


def test_a_take_at_another_rate_keeps_its_start_and_end():
    found = resample(np.arange(10.0, 21)[:, None], 5, keeps_ends=True)
    np.testing.assert_allclose(found[:, 0], [10.6, 15, 19.4], rtol=1e-6)


@pytest.mark.parametrize(
    ("samples", "name", "text"),
    [("data_x.csv", "data_y.csv", "1\n0\n"), ("X_train.txt", "y_train.txt", "label\r\n{1}\r\n{0}")],
)
def test_labels_may_be_in_a_file_of_their_own(samples, name, text, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).write_text(text.format(*LABELS))
    windows = np.random.default_rng(0).normal(size=(3, 12))
    takes = loaded(tmp_path, samples, rows(windows[:2]))
    assert [take.label for take in takes] == [LABELS[1], LABELS[0]]
    with pytest.raises(InputError, match=r"2 labels, and \S+ has 3 takes"):
        loaded(tmp_path, samples, rows(windows))


def test_what_the_firmware_calibrated_is_not_calibrated_again(tmp_path):
    sensor = SENSOR | {"channels": ["gyro_x"], "gyro": {"range_dps": 32768, "unit": "dps"}}
    keys = {"sensor": sensor, "calibration": {"samples": 3}, "recordings": {"calibrated": False}}
    spec = load_spec(write_spec(tmp_path, **keys))
    raw = Recording(LABELS[0], np.array([[5, 6, 7, 16, 26, 36, 46]], float).T)
    collected = Recording(LABELS[0], np.array([[1, 2, 3, 4]], float).T, is_calibrated=True)
    save_recordings(spec, [raw, collected], tmp_path / "data")
    inputs, _ = model_inputs(spec, load_recordings(spec, tmp_path / "data"))
    assert inputs.ravel().tolist() == [10, 20, 30, 40, 1, 2, 3, 4]


@pytest.mark.parametrize("damaged", [0, 4, 9], ids=["first", "inner", "last"])
@pytest.mark.parametrize("start", [{}, {"length": 10, "button": {"pin": 4}}], ids=["open", "count"])
def test_a_damaged_row_costs_its_own_marked_take_and_no_other(damaged, start, tmp_path):
    takes = [[f"{n}.25,{row}.5,{row}.75" for row in range(10)] for n in range(3)]
    takes[1][damaged] = "1.25,4"
    text = "".join("\n".join(["Recording", *take, ""]) for take in takes)
    with pytest.warns(RecordingWarning, match="damaged row"):
        found = loaded(
            tmp_path, f"{LABELS[0]}.log", text, window={"size": 4, "fit": "resample"} | start
        )
    with pytest.warns(RecordingWarning, match="lacks samples"):
        inputs, _ = model_inputs(load_spec(tmp_path / "spec.yaml"), found)
    assert inputs[:, 0, 0].tolist() == [0.25, 2.25]


def test_a_take_is_read_as_it_was_collected_despite_a_rise_before_its_trigger(tmp_path):
    trigger = {"threshold": 1, "before": 3, "hold_off_ms": 200}
    window = {"size": 6, "fit": "pad_zero", "length": 6, "trigger": trigger}
    spec = load_spec(write_spec(tmp_path, sensor=SENSOR, window=window))
    values = np.outer([0, 2, 0, 3, 4, 0], [1.0, 0, 0])
    inputs, _ = model_inputs(spec, [Recording(LABELS[0], values)])
    assert inputs[0].tolist() == values.tolist()


def test_windows_that_start_from_zeros_have_their_recording_s_label(tmp_path):
    spec = write_spec(tmp_path, sensor=SENSOR, window={"size": 12, "hop": 4, "zero_start": 5})
    takes = [Recording(LABELS[1], np.ones((length, 3))) for length in (5, 8, 9, 10)]
    assert model_inputs(load_spec(spec), takes)[1].tolist() == [1] * 6


def test_several_marked_takes_in_one_recording_are_not_lost_in_silence(tmp_path):
    spec = write_spec(tmp_path, sensor=SENSOR, window={"size": 4, "button": {"pin": 4}})
    with pytest.warns(RecordingWarning, match="the rest is left out"):
        model_inputs(load_spec(spec), [Recording(LABELS[0], np.ones((12, 3)))])
