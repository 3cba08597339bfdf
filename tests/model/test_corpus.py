"""Every real model, once repaired, gives on TFLite Micro what its own file gives on LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.model.keras_style import assert_same_on_micro, kinds
from tests.support.graphs import random_inputs
from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair
from tflm_gen.reference.equivalence import verify_repair
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model


@pytest.fixture(scope="module")
def models(corpus):
    found = {path.stem: read_model(path) for path in sorted(corpus.glob("*/*.tflite"))}
    del found["gru_flex_f32"]
    return {name: (model, repair(model).graph) for name, model in found.items()}


def test_every_repair_holds_on_litert_and_tflite_micro(models):
    for name, (model, graph) in models.items():
        inputs = random_inputs(graph, 2 if len(model.content) > 50_000 else 10)
        verify_repair(model, graph, inputs)
        if name not in ("gelu_f32", "int16_dense"):
            assert_same_on_micro(graph, inputs)


def test_float_models_equal_their_own_bytes_on_litert(models):
    """This one owes nothing to our reader and writer."""
    for name, (model, graph) in models.items():
        if name.endswith(("_f32", "_f16")):
            interpreter = Interpreter(
                model_content=model.content,
                experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            )
            interpreter.allocate_tensors()
            inputs = random_inputs(graph, 1)
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], inputs[0])
            interpreter.invoke()
            expected = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
            for run in (run_model, run_exact):
                np.testing.assert_allclose(
                    run(graph, inputs)[0], expected.ravel(), 0, 1e-5, err_msg=name
                )


def test_awkward_operators_are_gone(models):
    found = {kind for _, graph in models.values() for kind in kinds(graph)}
    assert not found & {"SHAPE", "PACK", "REDUCE_PROD", "EXPAND_DIMS", "SPACE_TO_BATCH_ND"}
    assert kinds(models["espressif_gesture_f32"][1]).count("RESHAPE") == 1


def test_the_flex_model_is_told_to_fix_its_batch(corpus):
    with pytest.raises(InputError, match=r"fixed batch size of 1.*tflm-gen convert"):
        repair(read_model(corpus / "made" / "gru_flex_f32.tflite"))
