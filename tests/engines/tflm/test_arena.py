"""The arena calculation, against the real esp-tflite-micro on 32 bits."""

import csv

import pytest

from tests.support.graphs import as_model, gesture_cnn, mlp
from tests.support.kernel_cases import LAYERS, TRAPS, build
from tflm_gen.backends.tflm.engine import deploy, stock_arena_bytes
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS

CHIP_KINDS = {"generic": "esp32c5", "esp32s3": "esp32s3", "esp32p4": "esp32p4"}

GRAPHS = {
    "mlp": lambda: mlp("int8"),
    "cnn": lambda: gesture_cnn("int8", window=200),
    **{
        kind: lambda kind=kind: build(LAYERS[kind], "float32")
        for kind in ("IF", "READ_VARIABLE", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM", "WHILE")
    },
    **{
        kind: lambda kind=kind: build(LAYERS[kind], "int8")
        for kind in ("BATCH_MATMUL", "DEPTHWISE_CONV_2D", "GATHER", "MEAN", "TRANSPOSE_CONV")
    },
    **{name: TRAPS[name][2] for name in ("large stride", "strips", "last row", "many channels")},
}

# The smallest arenas, in steps of 16, in which AllocateTensors() succeeded: generic, S3 and P4.
MEASURED = {
    "mlp": (1296, 1296, 1296),
    "cnn": (4160, 7072, 5296),
    "IF": (3792, 3792, 3792),
    "READ_VARIABLE": (3808, 3808, 3808),
    "SVDF": (2112, 2112, 2112),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (2880, 2880, 2880),
    "WHILE": (7216, 7216, 7216),
    "BATCH_MATMUL": (1280, 1280, 1280),
    "DEPTHWISE_CONV_2D": (1184, 1184, 1184),
    "GATHER": (640, 640, 640),
    "MEAN": (816, 816, 816),
    "TRANSPOSE_CONV": (3120, 3120, 3120),
    "large stride": (54656, 57408, 54656),
    "strips": (50688, 55600, 50688),
    "last row": (1024, 2048, 1472),
    "many channels": (7520, 16784, 7520),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_the_calculation_gives_the_measured_size(name):
    model = as_model(GRAPHS[name]())
    sizes = tuple(stock_arena_bytes(model, CHIPS[chip].target) for chip in CHIP_KINDS.values())
    assert sizes == MEASURED[name]


def measured_corpus(corpus):
    table = corpus.parent / "baselines" / "arena.tsv"
    if not table.exists():
        pytest.skip("there are no measured arenas beside the corpus")
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        model = read_model(next(corpus.glob(f"*/{row['model']}.tflite")))
        yield (
            model,
            {CHIPS[chip]: int(row[f"smallest_{kind}"]) for kind, chip in CHIP_KINDS.items()},
        )


def test_the_corpus_as_it_stands_needs_exactly_its_measured_arenas(corpus):
    for model, sizes in measured_corpus(corpus):
        assert {chip: stock_arena_bytes(model, chip.target) for chip in sizes} == sizes, model.path


def test_repairs_and_rewrites_cost_the_corpus_no_memory(corpus):
    for model, sizes in measured_corpus(corpus):
        graph = repair(model).graph
        for chip, size in sizes.items():
            assert deploy(graph, chip.target).arena_bytes <= 1.05 * size + 256, (
                model.path,
                chip.name,
            )


def test_a_wide_dense_layer_needs_more_stack_on_the_s3():
    graph = mlp("int8", hidden=(2000,))
    assert deploy(graph, CHIPS["esp32s3"].target).extra_stack_bytes == 8000
    assert deploy(graph, CHIPS["esp32c5"].target).extra_stack_bytes == 0
