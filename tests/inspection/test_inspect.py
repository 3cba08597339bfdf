import json

import pytest
from click.testing import CliRunner

from tests.support.graphs import Net, gesture_cnn
from tflm_gen.commands.main import program
from tflm_gen.frontend.labels import with_labels
from tflm_gen.frontend.writer import write_model


@pytest.fixture
def inspect(tmp_path):
    def run(content, *arguments, status=0):
        path = tmp_path / "model.tflite"
        path.write_bytes(content)
        result = CliRunner().invoke(program, ["inspect", str(path), *arguments])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def test_json_has_edges_layers_and_both_engines(inspect):
    graph = gesture_cnn("int8")
    found = inspect(with_labels(write_model(graph), ["a", "b", "c"]), "--json")
    assert found["inputs"] == [
        {
            "name": "input",
            "type": "int8",
            "shape": [1, 40, 3],
            "scale": graph.input.quantization.scale,
            "zero_point": -15,
        }
    ]
    assert found["labels"] == ["a", "b", "c"]
    costs = [layer["macs"] for layer in found["layers"] if layer["macs"]]
    assert costs == [40 * 8 * 5 * 3, 20 * 12 * 5 * 8, 12 * 16, 16 * 3]
    assert found["macs"] == sum(costs)
    tflm, compiled = found["engines"].values()
    assert tflm["placement"] == compiled["placement"] == "static"
    assert compiled["arena_bytes"] < tflm["arena_bytes"] <= found["stock_arena_bytes"]


def test_the_arena_depends_on_the_target(inspect):
    content = write_model(gesture_cnn("int8", window=200))
    generic, s3 = (inspect(content, "--json", "--target", chip) for chip in ("esp32", "ESP32S3"))
    assert s3["target"] == "esp32s3"
    assert generic["engines"]["tflm"]["arena_bytes"] < s3["engines"]["tflm"]["arena_bytes"]


def test_text_shows_the_layers_of_a_loop_and_the_repairs(inspect):
    net = Net((1, 6, 4))
    text = inspect(write_model(net.finish(net.recurrent(net.input, "rnn", 5))))
    assert "Input:   float32 1 x 6 x 4 (input)" in text
    assert "MACs:    270" in text
    assert "\nWHILE " in text and "\n  TANH " in text
    assert "Repairs:\n  " in text


def test_a_refusal_is_shown_with_its_cure_and_names_stay_text(inspect):
    net = Net((1, 8))
    graph = net.finish(net.op("GELU", net.input))
    graph.output.name = "out\x1b[2J"
    text = inspect(write_model(graph))
    assert "tflm: cannot run it\n    esp-tflite-micro has no kernel for GELU" in text
    assert "compiled: arena" in text
    assert "out?[2J" in text


def test_a_model_that_is_too_large_says_so(inspect):
    net = Net((1, 100_000))
    text = inspect(write_model(net.finish(net.op("ABS", net.input))), "--target", "esp32c3")
    assert "it does not fit\n    the arena needs" in text


def test_a_model_that_is_beyond_repair_still_shows_its_edges(inspect):
    net = Net((1, 8))
    graph = net.finish(net.op("ABS", net.input))
    graph.outputs.append(net.op("NEG", net.input))
    found = inspect(write_model(graph), "--json")
    assert len(found["outputs"]) == 2
    assert all("2 outputs" in engine["problems"][0] for engine in found["engines"].values())


def test_a_bad_file_gets_one_line(inspect):
    (line,) = inspect(b"", status=2).splitlines()
    assert "the file is empty" in line
