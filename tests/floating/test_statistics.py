"""Models that normalize their input with what Keras learned, on inputs like those of training."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.floating.harness import FIXED, FLOAT, FORMS, run
from tests.floating.random_graphs import RandomNet, random_statistics
from tests.support.compiled import files_of
from tests.support.graphs import Net, as_model
from tests.support.host import write_files
from tests.support.pipeline import NO_FPU, run_golden, write_spec
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.backends.compiled.precision.check import Check
from tflm_gen.passes import cancellation
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import Role
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component
from tflm_gen.verify.golden.render import golden_files
from tflm_gen.verify.golden.vectors import make_golden

ROWS, CHANNELS = 12, 5


normalization, batch_norm = RandomNet.normalization, RandomNet.batch_norm


def flat(net, x):
    return net.reshape(x, (1, x.size))


BODIES = [
    lambda net, x: net.conv(x, 8, (1, 3), padding="VALID", activation="RELU"),
    lambda net, x: net.conv(x, 8, (1, 3), activation="RELU"),
    lambda net, x: net.conv(net.depthwise(x, (1, 3), padding="VALID", multiplier=2), 8, (1, 1)),
    lambda net, x: net.conv(net.pool(x, (1, 2), kind="AVERAGE_POOL_2D"), 8, (1, 1)),
    lambda net, x: net.conv(net.pool(x, (1, 2)), 8, (1, 1)),
    lambda net, x: net.dense(flat(net, x), 8, "RELU"),
    lambda net, x: net.dense(net.reduce("MEAN", x, [1, 2]), 8, "RELU"),
    lambda net, x: net.op("TANH", net.conv(x, 8, (1, 1))),
    lambda net, x: net.recurrent(net.reshape(x, (1, ROWS, CHANNELS)), "gru", 6),
    lambda net, x: net.binary("ADD", x, net.conv(x, CHANNELS, (1, 3), activation="RELU")),
]


def trained(first, body, mean, std, seed=0):
    """A model, and inputs with these statistics."""
    net = RandomNet((1, 1, ROWS, CHANNELS), seed=seed)
    x = body(net, first(net, net.input, mean.astype(np.float32), std))
    graph = net.finish(net.softmax(net.dense(flat(net, x), 4)))
    noise = net.random.normal(size=(8, ROWS, CHANNELS))
    return graph, (mean + std * noise).astype(np.float32).reshape(8, -1)


def random_model(seed):
    random = np.random.default_rng(seed)
    mean, std = random_statistics(random, CHANNELS)
    first = (normalization, batch_norm)[random.integers(2)]
    return trained(first, BODIES[random.integers(len(BODIES))], mean, std, seed)


def assert_holds(graph, inputs, folder):
    """The yardstick is the user's graph, so that the repairs are judged too."""
    repaired = repair(as_model(graph)).graph
    results = {chip: run(repaired, inputs, folder, chip) for chip in FORMS}
    for name, outputs in (results | {"tflm": run_model(repaired, inputs)}).items():
        assert np.abs(outputs - run_model(graph, inputs)).max() <= 1e-4, name


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1))
def test_any_statistics_give_what_float32_gives(tmp_path_factory, seed):
    assert_holds(*random_model(seed), tmp_path_factory.mktemp("statistics"))


@pytest.mark.parametrize(
    ("first", "level"), [(normalization, 0.5), (normalization, 100), (batch_norm, 4095)]
)
def test_a_constant_channel(tmp_path, first, level):
    mean, std = np.array([0, 0, 3, -1, level]), np.array([0.7, 0.7, 100, 100, 0])
    assert_holds(*trained(first, BODIES[0], mean, std), tmp_path)


def test_an_fpu_does_not_fuse_away_the_rounding_that_training_had(tmp_path):
    graph, inputs = trained(
        batch_norm, BODIES[0], np.array([0, 0, 0, 0, 4095]), np.array([1, 1, 1, 1, 0])
    )
    write_files(files_of(repair(as_model(graph)).graph, "esp32p4"), tmp_path)
    outputs = run_component(tmp_path, "net", "rv32imafc", inputs, graph.output).outputs
    assert outputs == pytest.approx(run_model(graph, inputs), abs=1e-4)


@pytest.mark.parametrize("first", [normalization, batch_norm])
def test_ordinary_statistics_stay_in_fixed_point(first):
    graph, _ = trained(
        first, BODIES[0], np.array([0, 1, 9.8, -20, 5]), np.array([1, 1, 3, 100, 50])
    )
    assert deploy(repair(as_model(graph)).graph, CHIPS[FIXED].target).notes == ()


@pytest.mark.parametrize("body", BODIES[:9])
def test_the_weights_of_a_later_batch_norm_change_no_logic(body):
    def logic(shift):
        net = Net((1, 1, ROWS, CHANNELS))
        x = net.op("TANH", body(net, net.input))
        x = net.binary("ADD", x, np.full(x.shape[-1], shift))
        files = files_of(repair(as_model(net.finish(net.dense(flat(net, x), 4)))).graph, FLOAT)
        return [file for file in files.values() if file.role is Role.LOGIC]

    assert logic(0.1) == logic(8)


@pytest.mark.parametrize(("first", "level"), [(normalization, 100), (batch_norm, 4095)])
def test_the_golden_vectors_notice_a_lost_offset(tmp_path, monkeypatch, first, level):
    mean, std = np.array([0, 0, 3, -1, level]), np.array([0.7, 0.7, 100, 100, 0])
    keys = {"sensor": None, "labels": None, "board": NO_FPU}
    spec = write_spec(tmp_path, trained(first, BODIES[0], mean, std)[0], **keys)
    plan = make_plan(spec)
    golden = make_golden(plan, lambda path: None)
    tests = program_files(plan, golden_files(plan, golden))
    assert run_golden(plan, model_files(plan) | tests, tmp_path / "right").returncode == 0

    monkeypatch.setattr(cancellation, "_LARGEST_OFFSET", np.inf)
    monkeypatch.setattr(Check, "is_clear", lambda *_: True)
    done = run_golden(plan, model_files(make_plan(spec)) | tests, tmp_path / "wrong")
    assert 'FAIL model output: vector "typical' in done.stdout


@pytest.mark.parametrize(("shift", "kinds"), [(3, ["CONV_2D"]), (2000, ["CONV_2D", "MUL", "ADD"])])
def test_a_batch_norm_that_cancels_a_large_mean_is_not_folded(shift, kinds):
    net = Net((1, 1, ROWS, CHANNELS))
    x = net.binary("MUL", net.conv(net.input, 4, (1, 3)), np.full(4, 40.0))
    graph = repair(as_model(net.finish(net.binary("ADD", x, np.full(4, shift))))).graph
    assert [op.kind for op in graph.operators] == kinds
