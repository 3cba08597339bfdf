import json

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from tests.support.graphs import Net
from tests.support.recordings import LABELS, rows, write_largest_channel_model, write_spec
from tflm_gen.api import Recording, Span, load_spec, save_recordings
from tflm_gen.commands.evaluation import scoring
from tflm_gen.commands.main import program
from tflm_gen.frontend.reader import read_model
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline import signal
from tflm_gen.verify.recognizer import Recognizer

SENSOR = {"type": "custom", "rate_hz": 10, "channels": ["a", "b", "c"]}
DECISION = {"background": ["idle"], "vote": {"need": 2, "of": 2}}


def run(*arguments):
    return CliRunner().invoke(program, ["eval", *map(str, arguments)], catch_exceptions=False)


def scores(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def looks_like(label, length=4):
    return np.tile(np.eye(3)[label] * 10, (length, 1))


@pytest.fixture
def spec(tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite")
    return write_spec(tmp_path, sensor=SENSOR, decision=DECISION)


@pytest.fixture
def windows(tmp_path):
    """Three circles, one of which looks like a swipe, and one swipe."""
    pairs = [(0, 0), (0, 0), (0, 1), (1, 1)]
    path = tmp_path / "windows.csv"
    path.write_text(rows([LABELS[true], *looks_like(seen).ravel()] for true, seen in pairs))
    return path


@pytest.fixture
def session(tmp_path, spec):
    """Ten seconds: a circle that is seen, a swipe that is not, and a swipe that is none."""
    truth = [2, 0, 2, 1, 2, 2, 2, 2, 2, 2]
    seen = [2, 0, 2, 2, 2, 2, 2, 1, 2, 2]
    values = np.concatenate([looks_like(label, 10) for label in seen])
    spans = tuple(Span(LABELS[x], 10 * i, 10 * i + 10) for i, x in enumerate(truth))
    return save_recordings(load_spec(spec), [Recording("", values, spans=spans)], tmp_path)[0]


def test_scores(spec, windows):
    result = scores(spec, windows)
    assert (result["accuracy"], result["samples"]) == (0.75, 4)
    assert result["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert result["classes"] == {
        "circle": {"precision": 1, "recall": 2 / 3, "f1": 0.8, "samples": 3},
        "left swipe": {"precision": 0.5, "recall": 1, "f1": 2 / 3, "samples": 1},
        "idle": {"precision": None, "recall": None, "f1": None, "samples": 0},
    }
    assert (result["saturation"], result["continuous"]) == ({}, None)


def test_the_terminal(spec, session):
    lines = [" ".join(line.split()) for line in run(spec, session).stdout.splitlines()]
    assert lines[0] == "Recall: 50.0% (1 of 2; 9% to 91%)"
    assert "circle 1 of 1 100.0% 21% to 100% 0.60 s" in lines
    assert "Accuracy: 77.78% (35 of 45 windows)" in lines
    assert "Balanced accuracy: 61.26%" in lines
    assert "Not scored, windows between labels, or with none of the model's: 4" in lines
    assert "left swipe 0 0 4" in lines
    assert "False triggers: 360 an hour (1 in 10 s; 4.7 to 2,003)" in lines


@pytest.mark.parametrize(("least", "status"), [(0.75, 0), (0.76, 1), (75, 2), ("nan", 2)])
def test_the_gate(spec, windows, least, status):
    result = run(spec, windows, "--json", "--min-accuracy", least)
    assert result.exit_code == status
    assert status == 2 or json.loads(result.stdout)["accuracy"] == 0.75


def test_what_is_left_out_is_said(tmp_path, spec, windows):
    (tmp_path / "idle.csv").write_text(rows(looks_like(2, 3)))
    result = run(spec, windows, tmp_path / "idle.csv", "--json")
    assert "idle.csv:1: takes shorter than the window" in result.stderr
    assert json.loads(result.stdout)["left_out"]["short_takes"] == 1


def test_the_gate_counts_gestures_that_gave_no_window(tmp_path, spec, windows):
    (tmp_path / "idle.csv").write_text(rows(looks_like(2, 3)))
    assert run(spec, windows, tmp_path / "idle.csv", "--min-accuracy", 0.75).exit_code == 0
    (tmp_path / "circle.csv").write_text(rows(looks_like(0, 3)))
    result = run(spec, windows, tmp_path / "circle.csv", "--min-accuracy", 0.61)
    assert (result.exit_code, "leaves out 20.0% of the takes" in result.stderr) == (1, True)
    assert run(spec, windows, tmp_path / "circle.csv", "--min-accuracy", 0.6).exit_code == 0


def test_the_gate_counts_gestures_that_the_trigger_misses(tmp_path, spec):
    write_spec(tmp_path, sensor=SENSOR, window={"size": 4, "trigger": {"threshold": 5}})
    strong = np.concatenate([np.zeros((2, 3)), looks_like(0, 6)])
    (tmp_path / "circle.csv").write_text(rows(strong) + "\n" + rows(strong / 10))
    assert scores(spec, tmp_path / "circle.csv")["accuracy"] == 1
    assert run(spec, tmp_path / "circle.csv", "--min-accuracy", 0.9).exit_code == 1


def test_a_split(tmp_path, spec):
    np.savez(tmp_path / "idle.npz", x_train=[looks_like(2)], x_test=[looks_like(0)])
    assert "the training split is scored too" in scores(spec, tmp_path / "idle.npz")["warnings"][0]
    assert scores(spec, tmp_path / "idle.npz", "--split", "testing")["accuracy"] == 0


def test_events(spec, session):
    events = scores(spec, session)["continuous"]
    found = [(e["label"], e["time_s"], e["verdict"]) for e in events["events"]]
    assert found == [("circle", 1.6, "hit"), ("left swipe", 7.6, "false")]
    assert [(miss["label"], miss["time_s"]) for miss in events["missed"]] == [("left swipe", 3)]
    assert (events["gestures"], events["hits"], events["misses"]) == (2, 1, 1)
    assert (events["false_triggers_per_hour"], events["median_delay_s"]) == (360, 0.6)


def test_a_gesture_s_further_events_are_repeats(tmp_path, spec):
    values = np.concatenate([looks_like(label, 10) for label in (0, 2, 0)])
    (tmp_path / "circle.csv").write_text(rows(values))
    events = scores(spec, tmp_path / "circle.csv")["continuous"]
    assert (events["hits"], events["repeats"], events["false_triggers"]) == (1, 1, 0)


def test_batches_do_not_show(spec, session, windows, monkeypatch):
    whole = scores(spec, session, windows)
    monkeypatch.setattr(signal, "_BATCH_VALUES", 40)
    monkeypatch.setattr(scoring, "_BATCH_VALUES", 700)
    assert scores(spec, session, windows) == whole


def test_labels_stay_text_in_tables_and_pictures(tmp_path, spec):
    labels = ["[/bold]", r"$\nothing$", "_idle"]
    write_spec(tmp_path, sensor=SENSOR, labels=labels)
    (tmp_path / "take.csv").write_text(rows(looks_like(0, 20)))
    result = run(spec, tmp_path / "take.csv", "--label", "[/bold]", "--plots", tmp_path / "plots")
    assert all(label in result.stdout for label in labels)
    for name in ("confusion.png", "timeline.png"):
        assert imread(tmp_path / "plots" / name).std() > 0.05


def test_saturation(tmp_path, spec):
    write_largest_channel_model(tmp_path / "model.tflite", dtype="int8")
    scale, zero_point = read_model(tmp_path / "model.tflite").graph.input.affine()
    steps = np.full((4, 12), 127.4)
    steps[0, :2], steps[1, 0] = 127.6, -128.6
    np.savez(tmp_path / "idle.npz", x=(steps - zero_point) * scale)
    saturation = scores(spec, tmp_path / "idle.npz")["saturation"]
    assert saturation == {"model": {"values": 3 / 48, "inputs": 0.5}}


def test_a_spec_that_is_only_a_model(tmp_path, spec, windows):
    write_spec(tmp_path, sensor=None, window=None)
    assert scores(spec, windows)["accuracy"] == 0.75


def test_a_model_alone_takes_any_headings_and_rate(tmp_path, spec):
    write_spec(tmp_path, sensor=None, window=None)
    table = np.column_stack([np.arange(4) / 50, looks_like(0)])
    (tmp_path / "circle.csv").write_text("time (s),p,q,r\n" + rows(table))
    assert scores(spec, tmp_path / "circle.csv")["accuracy"] == 1


def test_rejected_hands_are_counted(tmp_path):
    net = Net((1, 42))
    (tmp_path / "model.tflite").write_bytes(write_model(net.finish(net.dense(net.input, 3))))
    sensor = {"type": "serial", "rate_hz": 30}
    spec = write_spec(tmp_path, sensor=sensor, landmarks={"smoothing": 0}, window=None)
    hand = np.linspace(0.1, 0.9, 42)
    (tmp_path / "idle.csv").write_text(rows([hand, np.full(42, 0.5), hand]))
    result = scores(spec, tmp_path / "idle.csv")
    assert (result["samples"], result["left_out"]["rejected_windows"]) == (2, 1)


def test_a_camera_s_frames_are_encoded_once(tmp_path, spec, monkeypatch):
    net = Net((1, 96, 96, 3))
    encoder = net.finish(net.reduce("MEAN", net.input, (1, 2)))
    (tmp_path / "encoder.tflite").write_bytes(write_model(encoder))
    sensor = {"type": "camera", "rate_hz": 5, "camera": {"pixel_range": [0, 10]}}
    write_spec(tmp_path, sensor=sensor, encoder="encoder.tflite", target=None, board="esp32-s3-eye")
    colours = np.eye(3, dtype=np.uint8)[:, None, None, None] * 255
    np.savez(tmp_path / "clips.npz", x=np.broadcast_to(colours, (3, 8, 96, 96, 3)), y=[0, 1, 1])
    encoded, encode = [], Recognizer.encode
    monkeypatch.setattr(Recognizer, "encode", lambda r, x: encoded.append(len(x)) or encode(r, x))
    result = scores(spec, tmp_path / "clips.npz", "--plots", tmp_path)
    assert result["confusion"] == [[3, 0, 0], [0, 3, 3], [0, 0, 0]]
    assert sum(encoded) == 24
