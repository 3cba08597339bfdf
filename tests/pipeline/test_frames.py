import numpy as np
import pytest

from tests.support.pipeline import (
    CAMERA,
    CPipeline,
    classifier,
    frame_encoder,
    make_spec,
    write_spec,
)
from tests.support.windows import make_windows
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stages.embedding import encoder_function
from tflm_gen.pipeline.stages.frame import rgb565

COLOURS = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255], [8, 4, 15]])


def test_rgb565_has_its_high_byte_first():
    assert rgb565(COLOURS).tolist() == [[0xF8, 0], [0x07, 0xE0], [0, 0x1F], [0x08, 0x21]]


def test_black_and_white_reach_the_ends_of_the_range():
    values = Pipeline(make_spec(sensor=CAMERA)).sample_stages[0].apply(COLOURS)
    assert values[:3].tolist() == [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    assert values[3] == pytest.approx([2 / 31 - 1, 2 / 63 - 1, 2 / 31 - 1])


def test_a_single_frame_goes_to_the_model_normalized_by_colour(tmp_path):
    normalize = {"mean": [0, 0.5, -1], "std": [1, 2, 4]}
    graph = frame_encoder("float32", size=3)
    pipeline = CPipeline(write_spec(tmp_path, graph, sensor=CAMERA, normalize=normalize))
    frame = np.resize(np.uint8([0xF8, 0x00, 0x07, 0xFF]), (1, 96 * 96 * 2))  # red, cyan
    assert list(pipeline.windows(frame)) == [1]
    assert pipeline.model_input()[-6:].tolist() == [1, -0.75, 0, -1, 0.25, 0.5]


def test_the_ring_holds_an_embedding_of_each_frame(tmp_path):
    keys = {"sensor": CAMERA, "window": {"size": 3, "hop": 1}}
    pipeline = CPipeline(write_spec(tmp_path, classifier([3, 8]), frame_encoder(), **keys))
    frames = np.random.default_rng(0).integers(0, 256, (5, 96, 96, 3), np.uint8)
    expected = make_windows(pipeline.spec, frames, encoder_function(pipeline.plan.encoder.graph))
    found = [pipeline.model_input() for _ in pipeline.windows(rgb565(frames))]
    np.testing.assert_allclose(found, expected.inputs.reshape(3, -1), atol=1e-6)
    assert len(np.unique(found, axis=0)) == 3
