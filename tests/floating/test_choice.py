"""The choice of number formats: what is proven, what is tried, and what the range changes."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.floating.harness import (
    FIXED,
    FLOAT,
    assert_accurate,
    force,
    run,
    sensor_range,
    sets_in_range,
)
from tests.floating.random_graphs import RandomNet, random_case
from tests.support.graphs import Net, as_model, gesture_cnn, mlp
from tests.support.pipeline import ACCEL, NO_FPU, CPipeline, write_spec
from tflm_gen.backends.compiled.engine import deploy, prepare
from tflm_gen.backends.compiled.precision import choice
from tflm_gen.backends.compiled.precision.bounds import error_bound
from tflm_gen.backends.compiled.precision.formats import fastest_forms, with_forms
from tflm_gen.backends.compiled.precision.precision import Form
from tflm_gen.backends.compiled.precision.trials import Noise, Trials
from tflm_gen.commands.main import program
from tflm_gen.errors import InputError
from tflm_gen.ir.definition import Trait
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.planner import make_plan
from tflm_gen.reference.exact import run_exact

TARGET = CHIPS[FIXED].target
GYRO = ACCEL | {"channels": ["gyro_x", "gyro_y", "gyro_z"], "accel": None}
GYRO |= {"gyro": {"range_dps": 2000, "unit": "dps"}}


def saturating_cnn(size=1):
    net = Net((1, 16, 3))
    x = net.op("TANH", net.conv(net.reshape(net.input, (1, 1, 16, 3)), 8, (1, 3)))
    graph = net.finish(net.softmax(net.dense(net.reduce("MEAN", x, (1, 2)), 3)))
    graph.operators[1].weights.data *= np.float32(size)
    return graph


def test_only_the_layer_that_needs_it_is_widened_and_only_for_a_large_range(tmp_path):
    graph = saturating_cnn()
    assert deploy(graph, TARGET, sensor_range(graph, 16)).formats.wider == {}
    for input_range in (sensor_range(graph, 1e6), None):
        assert deploy(graph, TARGET, input_range).formats.wider == {"1 CONV_2D": "64-bit sums"}
        assert_accurate(graph, tmp_path, chips=[FIXED], given=input_range)


def test_with_an_fpu_sums_are_reordered_only_where_float32_rounds_harmlessly():
    graph, target = saturating_cnn(), CHIPS[FLOAT].target

    def reorders(input_range):
        return deploy(graph, target, input_range).builder.precision.reorders_sums

    assert reorders(sensor_range(graph, 2))
    assert not reorders(sensor_range(graph, 32768))
    assert not reorders(None)
    wider = deploy(graph, target, sensor_range(graph, 32768)).formats.wider
    assert all("TFLite's order" in form for form in wider.values()) and wider


def test_a_small_model_is_proven_and_a_deeper_one_is_tried():
    def evidence(graph, *full_scale):
        return deploy(graph, TARGET, *(sensor_range(graph, x) for x in full_scale)).formats.evidence

    assert evidence(mlp(), 2) == "proven for the input's range"
    assert evidence(gesture_cnn(), 2000) == "tried in the input's range"
    assert evidence(mlp()) == "tried"


BOUNDED = ("convolution", "depthwise", "block", "pool", "dense", "activation", "batch_norm")
BOUNDED += ("constant", "residual", "gate", "reduction", "movement")


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_the_c_never_passes_the_proven_bound(tmp_path_factory, seed):
    net = RandomNet((1, 1, 12, 3), seed=seed)
    x = net.input
    for _ in range(2):
        x = getattr(net, f"add_{net.pick(*BOUNDED)}")(x)
    graph = repair(as_model(net.finish(x))).graph
    input_range, prepared = sensor_range(graph, net.pick(2, 2000)), prepare(graph, TARGET)
    bound = error_bound(
        prepared, with_forms(prepared, fastest_forms(prepared), input_range), input_range
    )
    inputs = np.concatenate([*sets_in_range(graph, input_range).values()])
    with pytest.MonkeyPatch.context() as patch:
        force(patch, lambda op: Form.BLOCK)
        outputs = run(graph, inputs, tmp_path_factory.mktemp("bound"), FIXED, input_range)
    assert np.abs(outputs - run_exact(prepared, inputs)).max() <= bound


@pytest.mark.parametrize("form", [Form.BLOCK, Form.FINE, Form.EXACT])
def test_trials_foretell_the_error_of_the_c(tmp_path, monkeypatch, form):
    net = Net((1, 1, 40, 6))
    x = net.conv(net.input, 16, (1, 5), activation="RELU")
    x = net.op("ADD", x, net.conv(x, 16, (1, 3)))
    graph = net.finish(net.op("TANH", net.conv(x, 8, (1, 3))))
    inputs = np.random.default_rng(0).normal(size=(40, 1, 1, 40, 6)).astype(np.float32)
    inputs[..., 0, 0] = 1e5
    force(monkeypatch, lambda op: form)
    found = run(graph, inputs, tmp_path, FIXED) - run_exact(graph, inputs)
    precision = with_forms(graph, dict.fromkeys(fastest_forms(graph), form), None)
    trials, batch = Trials(graph), [inputs.astype(float)]
    foretold = (
        trials.in_integers(batch, Noise(precision), np.zeros(40, bool), {})[0]
        - trials.exact(batch)[0]
    )
    assert 0.5 < found.std() / foretold.std() < 1.5


@pytest.mark.parametrize("form", [Form.FINE, Form.EXACT, Form.PATCHWISE, Form.FLOAT])
@pytest.mark.parametrize("seed", [1, 4, 7, 10])
def test_every_wider_form_computes_the_same(tmp_path, monkeypatch, form, seed):
    def form_of(op):
        is_wide = op.has(Trait.LINEAR) or op.kind == "STANDARDIZE"
        return (
            form
            if op.has(Trait.LINEAR) or form in (Form.FINE, Form.EXACT)
            else Form.PATCHWISE
            if is_wide
            else Form.FLOAT
        )

    graph = random_case(seed).graph
    force(monkeypatch, form_of)
    inputs = np.random.default_rng(0).normal(size=(4, graph.input.size)).astype(np.float32)
    assert_accurate(graph, tmp_path, {"normal": inputs}, [FIXED])


def test_a_spike_that_only_pruned_weights_meet_leaves_no_error(tmp_path):
    net = Net((1, 1, 8, 2))
    graph = net.finish(net.op("TANH", net.conv(net.input, 4, (1, 3))))
    graph.operators[0].weights.data[:, :, 0] = 0
    inputs = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32) + np.eye(16) * 1e9
    assert_accurate(graph, tmp_path, {"spike": inputs.astype(np.float32)}, [FIXED])


@pytest.mark.parametrize("size", [1e9, 1e14, 1e30])
def test_a_bias_survives_a_huge_input_that_a_relu_has_cleared(tmp_path, monkeypatch, size):
    net = Net((1, 4))
    graph = net.finish(net.dense(net.dense(net.input, 3, "RELU"), 5))
    first, last = graph.operators
    first.weights.data[:] = -np.abs(first.weights.data)
    force(monkeypatch, lambda op: Form.BLOCK)
    outputs = run(graph, np.full((1, 4), size, np.float32), tmp_path, FIXED)
    np.testing.assert_allclose(outputs[0], last.bias.data, rtol=0, atol=1e-7)


def test_the_same_model_gets_the_same_forms_every_time():
    graph = random_case(3).graph
    first, second = (choice.choose_forms(prepare(graph, TARGET), None)[1] for _ in range(2))
    assert first == second


def test_diff_shows_a_retraining_that_changes_the_forms(tmp_path):
    keys = {"board": NO_FPU, "sensor": GYRO, "window": {"size": 16}}
    arguments = [
        str(write_spec(tmp_path, saturating_cnn(0.01), **keys)),
        "-o",
        str(tmp_path / "out"),
    ]
    assert CliRunner().invoke(program, ["build", *arguments]).exit_code == 0
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["models"]["demo_model"]["number_formats"]["wider"] == {}
    write_spec(tmp_path, saturating_cnn(100), **keys)
    report = CliRunner().invoke(program, ["diff", *arguments]).output.replace("\\", "")
    assert "| the fastest form throughout | **operator 1 CONV_2D in 64-bit sums** |" in report


def test_input_range_serves_a_spec_without_a_sensor(tmp_path):
    def wider(**keys):
        spec = write_spec(tmp_path, saturating_cnn(), board=NO_FPU, **keys)
        return make_plan(spec).model.deployment.formats.wider

    assert wider(sensor=None) and not wider(sensor=None, input_range=[-16, 16])
    with pytest.raises(InputError, match="the range is empty"):
        wider(sensor=None, input_range=[1, 1])
    with pytest.raises(InputError, match="follows from the sensor"):
        wider(input_range=[-1, 1], window={"size": 16})


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"normalize": {"mean": [1, -3, 0.5], "std": [0.1, 2, 30]}},
        {"window": {"size": 40, "channels_first": True}},
        {"sensor": ACCEL | {"channels": ["accel_x", "gyro_y", "gyro_z"], "gyro": GYRO["gyro"]}},
        {
            "sensor": ACCEL | {"channels": ["accel_x", "accel_y"]},
            "magnitude": {"m": ["accel_x", "accel_y"]},
        },
    ],
)
def test_counts_reach_the_model_without_floats(tmp_path, keys):
    graph = gesture_cnn()
    if keys.get("window"):
        net = Net((1, 3, 40))
        graph = net.finish(
            net.softmax(
                net.dense(net.reshape(net.op("TRANSPOSE", net.input, [0, 2, 1]), (1, 120)), 3)
            )
        )
    chip = CPipeline(
        write_spec(tmp_path, graph, **{"board": NO_FPU, "window": {"size": 40}} | keys)
    )
    assert (
        "invoke_on_mantissas" in (tmp_path / "components/demo_pipeline/demo_pipeline.c").read_text()
    )
    pipeline, random = chip.plan.pipeline, np.random.default_rng(0)
    for size in (1, 300, 1e6):
        counts = (
            (random.normal(size=(40, pipeline.sample.size)) * size)
            .clip(-32768, 32767)
            .astype(np.int16)
        )
        assert list(chip.windows(counts)) == [40]
        inputs = pipeline.cut_windows((counts * pipeline.sample.units)[None]).inputs
        assert chip.classify().confidence == pytest.approx(run_exact(graph, inputs).max(), abs=1e-4)


@pytest.mark.parametrize("first", ["RELU", "REDUCE_MAX", "AVERAGE_POOL_2D"])
@pytest.mark.parametrize("std", [1e-5, 1e-10])
def test_a_channel_with_a_huge_range_does_not_coarsen_the_mantissas_of_others(tmp_path, first, std):
    net = Net((1, 1, 16, 3))
    x = {
        "RELU": lambda: net.op("RELU", net.input),
        "REDUCE_MAX": lambda: net.reduce("REDUCE_MAX", net.input, (2,), True),
        "AVERAGE_POOL_2D": lambda: net.pool(net.input, (1, 2), kind=first),
    }[first]()
    graph = net.finish(net.softmax(net.dense(net.reshape(x, (1, -1)), 3)))
    keys = {"window": {"size": 16}, "normalize": {"mean": [0], "std": [0.5, 0.5, std]}}
    chip = CPipeline(write_spec(tmp_path, graph, board=NO_FPU, **keys))
    counts = (np.random.default_rng(0).normal(size=(16, 3)) * [4000, 4000, 0]).astype(np.int16)
    assert list(chip.windows(counts)) == [16]
    inputs = chip.plan.pipeline.cut_windows((counts * chip.plan.pipeline.sample.units)[None]).inputs
    assert chip.classify().confidence == pytest.approx(run_exact(graph, inputs).max(), abs=1e-4)


def test_a_fine_layer_has_no_coarser_unit_than_a_plain_one():
    net = Net((1, 1, 8, 6))
    graph = net.finish(net.conv(net.input, 4, (1, 3)))
    (op,) = graph.operators
    op.weights.data[..., :2] *= 3
    plain, fine = (with_forms(graph, {op: x}, None).layers[op] for x in (Form.BLOCK, Form.FINE))
    assert fine.rise == plain.rise and fine.variance <= plain.variance


@pytest.mark.parametrize("form", [Form.BLOCK, Form.FINE, Form.EXACT])
def test_no_sum_overflows_on_the_input_that_its_weights_ask_for(tmp_path, monkeypatch, form):
    net = Net((1, 400))
    graph = net.finish(net.dense(net.input, 12))
    weights = graph.operators[0].weights.data
    weights[:, :20] *= np.linspace(1, 30, 12, dtype=np.float32)[:, None]
    inputs = np.sign([*weights, *-weights]) * np.nextafter(np.float32(4), 0, dtype=np.float32)
    force(monkeypatch, lambda op: form)
    assert_accurate(graph, tmp_path, {"aligned": inputs}, [FIXED])
