"""What cannot run is refused with its cure, and damage never gets as far as a crash."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.support.graphs import Net, as_model, mlp, per_tensor, random_inputs
from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import parse_model
from tflm_gen.frontend.writer import pack, write_model
from tflm_gen.ir.graph import Tensor, integers
from tflm_gen.passes.repair import repair
from tflm_gen.reference.interpreter import run_model


def refusal(graph):
    with pytest.raises(InputError) as caught:
        repair(as_model(graph))
    return str(caught.value)


def test_all_problems_come_at_once_and_name_their_layers():
    graph = mlp(hidden=(4, 4))
    graph.inputs.append(Tensor("state", "float32", (1,)))
    graph.outputs.append(graph.operators[0].output)
    for op in graph.operators[:2]:
        op.kind, op.options = "CONV_3D", {}
    lines = refusal(graph).splitlines()
    assert lines[0].startswith("model.tflite: the model has 2 inputs ('input', 'state'); export")
    assert "has 2 outputs" in lines[1]
    assert "'CONV_3D' in 'fully_connected_0', 'fully_connected_1'; build the layers" in lines[2]


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        ("FlexTensorListReserve", "keras.Input(shape, batch_size=1)"),
        ("FlexErf", "converts without SELECT_TF_OPS"),
        ("edgetpu-custom-op", "before any compiler for an accelerator"),
    ],
)
def test_flex_and_custom_operators_are_refused(code, cure):
    model = schema.ModelT.InitFromPackedBuf(write_model(mlp()))
    model.operatorCodes[1] = schema.OperatorCodeT(schema.BuiltinOperator.CUSTOM, code)
    with pytest.raises(InputError) as caught:
        repair(parse_model(pack(model), Path("model.tflite")))
    assert f"{code!r} in 'softmax_2'" in str(caught.value)
    assert cure in str(caught.value)


def weights(graph):
    return graph.operators[0].input(1)


FAULTS = {
    "more than the batch is left open": (
        "float32",
        lambda g: vars(g.input).update(open_axes=(0, 1)),
    ),
    "not with an argmax": ("float32", lambda g: vars(g.output).update(dtype="int64")),
    "tensors of the type float64": ("float32", lambda g: vars(weights(g)).update(dtype="float64")),
    "training diverged": ("float32", lambda g: weights(g).data.put(3, np.nan)),
    "do not fit the input": ("float32", lambda g: vars(g.input).update(shape=(1, 17))),
    "which has no value yet": (
        "float32",
        lambda g: g.operators.reverse() or g.operators.append(g.operators.pop(0)),
    ),
    "an operand is missing": (
        "float32",
        lambda g: g.operators[1].inputs.__delitem__(slice(1, None)),
    ),
    "no layer writes an output": ("float32", lambda g: g.operators.pop()),
    "no ESP32 can run it": ("float32", lambda g: vars(g.input).update(shape=(10**6, 18))),
    "scale of 'input' is missing": ("int8", lambda g: vars(g.input).update(quantization=None)),
    "have a zero point": ("int8", lambda g: vars(weights(g)).update(quantization=per_tensor(1, 3))),
    "out of the range of its integer kernel": (
        "int8",
        lambda g: vars(g.operators[-1].input()).update(quantization=per_tensor(1e-9, 0)),
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named(words):
    dtype, damage = FAULTS[words]
    graph = mlp(dtype)
    damage(graph)
    assert words in refusal(graph)


def test_a_uint8_model_is_told_to_convert_again():
    net = Net((1, 4), "uint8")
    assert "computes in uint8" in refusal(net.finish(net.op("ADD", net.input, net.input)))


def test_a_shape_that_depends_on_values_is_refused():
    net = Net((1, 4))
    size = net.op("CAST", net.reduce("REDUCE_MAX", net.input, 1), dtype="int32")
    graph = net.finish(net.reshape(net.input, [4]))
    graph.operators[-1].inputs[1] = size
    assert "depends on the input's values; the chip needs fixed sizes" in refusal(graph)


@pytest.mark.parametrize("given", [{"offset": True}, {"ellipsis_mask": 4}])
def test_slices_that_litert_misreads_are_refused(given):
    net = Net((2, 3))
    graph = net.finish(
        net.op("STRIDED_SLICE", net.input, [0, 0, 0], [2, 2, 1], [1, 1, 1], new_axis_mask=4)
    )
    graph.operators[0].options |= {"new_axis_mask": 0, **given}
    assert "(STRIDED_SLICE) is not valid" in refusal(graph)


def test_work_that_would_take_minutes_is_refused_before_it_is_done():
    net = Net((1, 4, 4, 1))
    graph = net.finish(net.pool(net.op("TILE", net.input, [1, 1, 1, 1]), (2, 2), (1, 1), "SAME"))
    graph.operators[0].inputs[1] = integers("counts", [1, 250, 250, 1])
    graph.operators[1].options |= {"filter_height": 500, "filter_width": 500}
    assert "one run takes more than 1,000,000,000 operations" in refusal(graph)


def test_what_litert_cannot_run_is_bad_input_and_no_traceback():
    net = Net((1, 4), "int8")
    graph = net.finish(net.op("CUMSUM", net.input, 1))
    with pytest.raises(InputError, match=r"LiteRT.*cannot run this one"):
        run_model(graph, random_inputs(graph))


def test_damaged_files_run_or_are_refused():
    """In a process of its own, so that a crash is a failure that names its seed."""
    command = [sys.executable, "-m", "tests.model.fuzz", "0", "1000"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout[-100:] + done.stderr[-3000:]
    assert 100 < done.stdout.count("ran") < done.stdout.count("refused")
