"""A refusal offers the other engine only if that runs the model, and fits it into the chip."""

import pytest

from tests.support.graphs import Net, as_model, gesture_cnn
from tests.support.kernel_cases import build, simple
from tests.support.pipeline import write_spec
from tflm_gen.commands.inspection.summary import summarize
from tflm_gen.errors import InputError
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.planner import make_plan

BARE = {"board": None, "target": "esp32c3", "sensor": None, "labels": None}


def refusal(folder, graph, engine, **keys):
    with pytest.raises(InputError) as caught:
        make_plan(write_spec(folder, graph, engine=engine, **BARE | keys))
    return str(caught.value)


@pytest.mark.parametrize(
    ("engine", "layer", "cure"),
    [
        ("tflm", simple("GELU"), "set `engine: compiled`, or use `activation='swish'`"),
        ("compiled", simple("CUMSUM", 1), "set `engine: tflm`, or replace the layer"),
    ],
)
def test_for_a_missing_kernel(engine, layer, cure, tmp_path):
    assert cure in refusal(tmp_path, build(layer, "float32"), engine)
    neither = build(lambda net, x: net.op("GELU", net.op("CUMSUM", x, 1)), "float32")
    assert "engine:" not in refusal(tmp_path, neither, engine)
    too_large = build(layer, "float32", (1, 300, 300))
    assert "engine:" not in refusal(tmp_path, too_large, engine)


def test_for_attention_that_fits_neither(tmp_path):
    net = Net((1, 250, 8))
    shares = net.softmax(net.op("BATCH_MATMUL", net.input, net.input, adj_y=True))
    graph = net.finish(net.op("BATCH_MATMUL", shares, net.input))
    message = refusal(tmp_path, graph, "tflm")
    assert "the arena needs" in message and "engine:" not in message
    verdicts = summarize(as_model(graph), CHIPS["esp32c3"]).engines
    assert all(each.problems and "engine:" not in each.problems[0] for each in verdicts.values())


def test_for_a_budget(tmp_path):
    assert "engine: compiled" in refusal(tmp_path, gesture_cnn(), "tflm", budget={"flash_kb": 30})
    assert "engine:" not in refusal(tmp_path, gesture_cnn(), "tflm", budget={"flash_kb": 1})
