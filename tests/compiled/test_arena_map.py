import re

import pytest

from tests.support.graphs import gesture_cnn
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.compiled import component_files


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_each_buffer_is_first_needed_by_the_layer_that_it_is_named_for(dtype):
    files = component_files("m", deploy(gesture_cnn(dtype), CHIPS["esp32c5"].target), "static")
    pairs = re.findall(r"#define LAYER_(\d+)_.*, layers? (\d+)", files["m_layers.c"].text)
    assert pairs
    assert [named for named, _ in pairs] == [first for _, first in pairs]
