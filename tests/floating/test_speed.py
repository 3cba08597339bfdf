"""Instruction counts repeat exactly, so they can be held to limits."""

import pytest
from click.testing import CliRunner

from benchmarks.speed import CODE_ALLOWANCE, main, measure
from tests.floating.harness import sensor_range
from tests.floating.sensor_models import recurrent, temporal, wand
from tests.support.graphs import Net, as_model, mlp
from tflm_gen.ir.costs import macs, total_macs
from tflm_gen.passes.repair import repair


def test_the_float_rows_meet_their_targets(corpus):
    result = CliRunner().invoke(main, ["_f32"])
    assert result.exit_code == 0, result.output
    assert result.output.count("target met") == 8, result.output


@pytest.mark.parametrize(("isa", "most"), [("rv32imac", 3.4), ("rv32imafc", 1.9)])
def test_odd_sizes_are_fast_too(isa, most):
    net = Net((1, 1, 128, 6))
    x = net.conv(net.input, 22, (1, 7), stride=(1, 2), activation="RELU")
    x = net.conv(net.depthwise(x, (1, 5)), 30, (1, 1), activation="RELU")
    graph = net.finish(net.reduce("MEAN", net.pool(x, (1, 3)), (1, 2)))
    found = measure(graph, isa)
    assert found.is_right
    assert found.instructions <= most * sum(map(macs, graph.operators))


def test_the_benchmark_takes_any_file(tmp_path):
    (tmp_path / "small.tflite").write_bytes(as_model(mlp()).content)
    result = CliRunner().invoke(
        main, [str(tmp_path / "small.tflite"), "--isa=rv32imafc", "--layers"]
    )
    assert result.exit_code == 0, result.output
    assert "| small | rv32imafc |" in result.output and "layer_1_dense" in result.output


def test_a_deep_mobilenet_keeps_within_its_flash():
    net = Net((1, 8, 8, 3))
    x = net.conv(net.input, 8, (3, 3), activation="RELU6")
    for _ in range(13):
        x = net.conv(net.depthwise(x, (3, 3), activation="RELU6"), 8, (1, 1), activation="RELU6")
    graph = net.finish(net.dense(net.reduce("MEAN", x, (1, 2)), 4))
    found = measure(graph, "rv32imac")
    assert found.is_right
    assert found.flash <= len(as_model(graph).content) + CODE_ALLOWANCE


def with_a_gyroscope(graph):
    graph = repair(as_model(graph)).graph
    found = measure(graph, "rv32imac", sensor_range(graph, 2000))
    assert found.is_right
    return found.instructions, found.instructions / total_macs(graph)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"filters": 7},
        {"first": "RELU6", "second": "RELU6"},
        {"first": "TANH"},
        {"second": "TANH"},
    ],
)
def test_a_small_change_to_the_wand_is_no_cliff(change):
    assert with_a_gyroscope(wand(**change))[0] <= 200_000


@pytest.mark.parametrize(("make", "most"), [(temporal, 4), (recurrent, 6)])
def test_residual_dilated_and_recurrent_models_stay_in_fixed_point(make, most):
    assert with_a_gyroscope(make())[1] <= most
