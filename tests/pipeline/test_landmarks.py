import numpy as np
import pytest

from tests.support.pipeline import HAND, CPipeline, classifier, make_spec, write_spec
from tests.support.windows import make_windows
from tflm_gen.frontend.reader import read_model


def hand(**points):
    """The wrist at (0.5, 0.5), the knuckles in a row above it, and the middle fingertip on top."""
    frame = np.full((21, 2), 0.5)
    frame[[5, 9, 13, 17]] = [[0.35, 0.3], [0.45, 0.3], [0.55, 0.3], [0.65, 0.3]]
    frame[12] = [0.5, 0.1]
    for name, point in points.items():
        frame[int(name[1:])] = point
    return frame.ravel()


def frames_of(*frames, **settings):
    found = make_windows(make_spec(sensor=HAND, landmarks=settings), np.array(frames))
    return found.inputs[:, 0], found.rejected.tolist()


def test_a_hand_is_centred_on_its_wrist_and_scaled_to_one():
    (values,), rejected = frames_of(hand(), directions=True)
    assert values[[0, 1, 10, 11, 24, 25]] == pytest.approx([0, 0, -0.375, -0.5, 0, -1])
    assert values[42:] == pytest.approx([0, -1, 1, 0], abs=1e-6)
    assert rejected == [False]


def test_clipping_and_smoothing_can_be_switched_off():
    frames = (hand(), hand(p4=[1.5, 0.5]))
    assert frames_of(*frames)[0][1, 8] == pytest.approx(0.25 / 0.4)
    assert frames_of(*frames, smoothing=0)[0][1, 25] == pytest.approx(-0.4 / 0.5)
    assert frames_of(*frames, smoothing=0, clip=False)[0][1, 25] == pytest.approx(-0.4)


def test_a_hand_that_is_edge_on_is_rejected_unless_rejection_is_off():
    edge_on = hand(p17=[0.36, 0.3])
    assert frames_of(edge_on)[1] == [True]
    assert frames_of(edge_on, min_direction=0)[1] == [False]


@pytest.mark.parametrize("nobody", [np.zeros(42), hand(p3=[np.nan, 0])], ids=["zeros", "nan"])
def test_a_pose_does_not_outlive_the_hand(nobody):
    other = hand(p4=[0.9, 0.5])
    values, rejected = frames_of(hand(), nobody, other, directions=True)
    assert rejected == [False, True, False]
    assert values[1].tolist() == [0] * 42 + [0, -1, 1, 0]
    assert (values[2] == frames_of(other, directions=True)[0][0]).all()


def test_c_matches_the_reference(tmp_path):
    keys = {"landmarks": {"directions": True, "smoothing": 0.7}, "window": {"size": 2, "hop": 1}}
    pipeline = CPipeline(write_spec(tmp_path, classifier([2, 46]), sensor=HAND, **keys))
    frames = np.random.default_rng(0).uniform(-0.2, 1.2, (200, 42)).astype(np.float32)
    frames[[20, 21, 90]], frames[50, 7], frames[60, 8] = 0, np.nan, np.inf
    expected = make_windows(pipeline.spec, frames)
    found = [
        (pipeline.model_input(), pipeline.classify().label < 0) for _ in pipeline.windows(frames)
    ]
    inputs, rejected = zip(*found, strict=True)
    np.testing.assert_allclose(inputs, expected.inputs.reshape(-1, 92), atol=2e-5)
    assert list(rejected) == expected.rejected.tolist()
    assert 10 < sum(rejected) < 190


@pytest.mark.parametrize("board", ["esp32-s3-eye", "esp-sensairshuttle"])
def test_generated_c_scores_as_litert_does_on_real_hands(corpus, tmp_path, board):
    graph = read_model(corpus / "public" / "keypoint_mlp_f32.tflite").graph
    rows = np.loadtxt(corpus / "data" / "keypoints" / "keypoint.csv", delimiter=",")
    keys = {"landmarks": {"clip": False, "smoothing": 0, "min_direction": 0}, "board": board}
    labels = [str(index) for index in range(graph.output.size)]
    pipeline = CPipeline(write_spec(tmp_path, graph, sensor=HAND, labels=labels, **keys))
    found = [pipeline.classify().label for _ in pipeline.windows(np.float32(rows[:, 1:]))]
    assert (np.sum(found == rows[:, 0]), len(rows)) == (4295, 4450)
