import math

import numpy as np
import pytest

from tests.floating.harness import (
    FIXED,
    FLOAT,
    FORMS,
    assert_accurate,
    force,
    input_sets,
    run,
    sensor_range,
)
from tests.floating.random_graphs import RandomNet
from tests.support.compiled import files_of
from tests.support.graphs import Net, as_model, gesture_cnn
from tflm_gen.backends.compiled.engine import deploy, refusals
from tflm_gen.backends.compiled.precision.precision import Form
from tflm_gen.backends.compiled.real.curves import CURVES
from tflm_gen.backends.compiled.real.functions import FUNCTIONS
from tflm_gen.ir.definition import DEFINITIONS
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.files import Role
from tflm_gen.reference.exact import run_exact


def side_by_side(net, results):
    return net.finish(net.concatenate([net.reshape(x, (1, -1)) for x in results], 1))


def kinds_taking(operands):
    return [
        kind for kind in FUNCTIONS if DEFINITIONS[kind].signature == operands and kind != "CLAMP"
    ]


@pytest.mark.parametrize("chip", FORMS)
def test_activations_are_as_accurate_as_float(tmp_path, chip):
    net = Net((1, 2001))
    kinds = [kind for kind in kinds_taking("input -> T") if FUNCTIONS[kind].fixed]
    results = [
        net.op(kind, net.input, **{"alpha": 0.3} if kind == "LEAKY_RELU" else {}) for kind in kinds
    ]
    results += [net.binary("MAXIMUM", net.input, bound) for bound in (-1e30, 0.0, 2.5)]
    results += [
        net.op("MINIMUM", net.constant(net.input, bound), net.input) for bound in (-3.0, 1e30)
    ]
    graph = side_by_side(net, [*results, net.op("GELU", net.input, approximate=True)])
    inputs = np.float32(np.outer([1e-3, 1, 8, 25], np.linspace(-1, 1, 2001)))
    outputs = run(graph, inputs, tmp_path, chip)
    np.testing.assert_allclose(outputs, run_exact(graph, inputs), rtol=2e-7, atol=3e-7)


def test_curves_hold_at_every_exponent(tmp_path):
    net = Net((1, 64))
    x = net.op("NEG", net.input)  # A gate that reads floats would fix their exponent.
    graph = side_by_side(net, [net.op(kind, x) for kind in ("LOGISTIC", "TANH")])
    inputs = np.float32(np.outer(2.0 ** np.arange(-45, 45), np.arange(-31.5, 32)))
    with pytest.MonkeyPatch.context() as patch:
        force(patch, lambda op: Form.BLOCK)
        outputs = run(graph, inputs, tmp_path, FIXED)
    np.testing.assert_allclose(outputs, run_exact(graph, inputs), rtol=0, atol=1e-7)


def test_a_mean_of_the_largest_products_does_not_overflow(tmp_path):
    net = Net((1, 7, 2))
    gate = net.op("LOGISTIC", net.op("ABS", net.input))
    graph = net.finish(net.reduce("MEAN", net.op("MUL", net.input, gate), (1,)))
    inputs = np.tile(np.nextafter(np.float32([64, -64]), 0), (1, 7))
    assert_accurate(graph, tmp_path, {"largest": inputs}, [FIXED])


def test_no_curve_value_is_so_near_a_tie_that_another_libm_could_round_it_differently():
    for function, start, end, density in CURVES.values():
        steps = 2 ** (density + 2)
        places = [n for n in range(int(start * steps), int(end * steps) + 1) if n % 4 != 2]
        scaled = [function(n / steps) * 2**31 for n in places]
        assert min(abs(value - math.floor(value) - 0.5) for value in scaled) > 128 * 2.0 ** (
            31 - 53
        )


def test_operators_that_stay_float(tmp_path):
    net = Net((1, 3, 4, 2))
    x = net.binary("ADD", net.op("ABS", net.input), 0.5)
    y = net.dense(net.input, 2)
    results = [net.op(kind, x) for kind in kinds_taking("input -> T") if not FUNCTIONS[kind].fixed]
    results += [net.op(kind, x, y) for kind in kinds_taking("input other -> T")]
    truths = [net.op(kind, net.input, y) for kind in kinds_taking("input other -> bool")]
    truths += [
        net.op(kind, *truths[2::2]) for kind in kinds_taking("input:bool other:bool -> bool")
    ]
    truths += [net.op("LOGICAL_NOT", truths[2])]
    truths += [net.reduce(kind, truths[2], [3], True) for kind in ("REDUCE_ANY", "REDUCE_ALL")]
    results += [net.op("SELECT_V2", truth, x, y) for truth in truths]
    results += [net.op("ADD_N", x, y, x)]
    results += [net.op(kind, y) for kind in ("LOG_SOFTMAX", "L2_NORMALIZATION")]
    results += [net.pool(y, (2, 2), kind="L2_POOL_2D"), net.reduce("REDUCE_PROD", x, [1, 3])]
    results += [net.op("SOFTMAX", y, beta=0.5)]
    graph = side_by_side(net, results)
    assert_accurate(graph, tmp_path, {"normal": input_sets(graph)["normal"]})


def test_matrix_products(tmp_path):
    net = Net((2, 1, 5, 5))
    x, other = net.input, net.reshape(net.dense(net.input, 7), (1, 2, 5, 7))
    results = [net.op("BATCH_MATMUL", x, other, adj_x=flipped) for flipped in (False, True)]
    results += [net.op("BATCH_MATMUL", x, net.constant(x, shape)) for shape in ((5, 3), (3, 5, 2))]
    results += [net.op("FULLY_CONNECTED", x, net.reshape(other, (14, 5)), net.constant(x, (14,)))]
    assert_accurate(side_by_side(net, results), tmp_path)


def test_stacked_bidirectional_and_fused_recurrent_layers_are_loops(tmp_path):
    net = RandomNet((1, 9, 3))
    both = [net.recurrent(net.input, "gru", 3, True, backwards) for backwards in (False, True)]
    graph = net.finish(net.recurrent(net.fused_lstm(net.concatenate(both, 2), 5), "lstm", 2))
    graph = repair(as_model(graph)).graph
    assert_accurate(graph, tmp_path)
    assert files_of(graph, FIXED)["net_layers.c"].text.count("step < 9") == 4


def test_the_report_names_what_stays_float_on_a_chip_without_an_fpu():
    net = RandomNet((1, 1, 4, 6))
    graph = net.finish(
        net.op("TANH", net.dense(net.op("LOG", net.op("ABS", net.dense(net.input, 5))), 3))
    )
    kinds = {
        note.split()[0] for note in deploy(graph, CHIPS[FIXED].target).notes if "stays" in note
    }
    assert kinds == {"ABS", "LOG"}
    assert deploy(graph, CHIPS[FLOAT].target).notes == ()


@pytest.mark.parametrize(
    ("chip", "full_scale", "change"), [(FIXED, 4, 1.5), (FLOAT, 4, 1.5), (FLOAT, None, 100)]
)
def test_retraining_changes_no_file_of_logic(chip, full_scale, change, monkeypatch):
    # Crossing this bound is meant to change logic, and has its own tests.
    monkeypatch.setattr("tflm_gen.passes.cancellation._LARGEST_OFFSET", np.inf)

    def files(seed, size):
        net = RandomNet((1, 1, 20, 3), seed=seed)
        x = net.pool(net.add_batch_norm(net.conv(net.input, 6, (1, 3), activation="RELU")), (1, 2))
        x = net.add_batch_norm(net.binary("PRELU", net.depthwise(x, (1, 3)), (6,)))
        graph = net.finish(net.softmax(net.dense(net.fused_lstm(net.reshape(x, (1, 10, 6)), 4), 3)))
        for tensor in graph.tensors():
            if tensor.dtype == "float32" and tensor.data is not None:
                tensor.data = np.float32(tensor.data * size ** net.random.normal(size=tensor.shape))
        return files_of(graph, chip, given=full_scale and sensor_range(graph, full_scale))

    before, after = files(0, 1), files(1, change)
    assert before.keys() == after.keys()
    changed = {file.role for path, file in before.items() if file != after[path]}
    assert Role.DATA in changed and Role.LOGIC not in changed


def test_preparing_leaves_the_graph_as_it_was():
    graph = gesture_cnn()
    before = as_model(graph).content
    deploy(graph, CHIPS[FIXED].target)
    assert as_model(graph).content == before


def test_a_convolution_with_computed_weights_is_refused():
    net = Net((1, 2, 2, 3))
    graph = net.finish(net._window("CONV_2D", [net.input, net.input], (1, 1), "SAME", (1, 1)))
    for chip in FORMS:
        (problem,) = refusals(graph, CHIPS[chip].target)
        assert "weights are computed at run time" in problem.cause


@pytest.mark.parametrize("chip", FORMS)
def test_unrolled_steps_share_their_weights(chip):
    net = Net((1, 20))
    x = net.input
    for _ in range(6):
        x = net.op("TANH", net.dense(x, 20))
    graph = net.finish(x)
    for op in graph.operators[2::2]:
        op.inputs[1:] = graph.operators[0].inputs[1:]
    tables = deploy(graph, CHIPS[chip].target).program.tables
    # Without an FPU the first step, which reads the raw input, has a layout of its own.
    assert sum(table.role == "weights" for table in tables) == (2 if chip == FIXED else 1)
