"""Puts damaged copies of our own models through reading, repair and the reference.

    python -m tests.model.fuzz FIRST_SEED COUNT

Each must run or be refused. Anything else ends the process, with the seed as its last line.
"""

import struct
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.model.keras_style import batch_norm, conv1d, dilated1d, flatten, pool1d, quantize_lstm
from tests.support.graphs import Net, random_inputs
from tests.support.kernel_cases import KERNEL_CASES, LAYERS, build
from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import parse_model
from tflm_gen.frontend.writer import write_model
from tflm_gen.passes.repair import repair
from tflm_gen.reference.equivalence import verify_repair

EDGES = (0, 1, -1, 2, 3, -3, 7, 255, 32767, 65536, 2**31 - 1, -(2**31))
TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool")
LARGEST_INPUT = 100_000


def networks():
    for dtype in ("float32", "int8"):
        net = Net((1, 12, 2), dtype)
        x = pool1d(net, batch_norm(net, dilated1d(net, conv1d(net, net.input, 2))))
        yield net.finish(net.softmax(net.dense(flatten(net, x), 2)))
    net = Net((1, 4, 2))
    yield net.finish(net.recurrent(net.input, "gru", 2, sequences=True))
    net = Net((1, 4, 2))
    yield quantize_lstm(net.finish(net.fused_lstm(net.input, 2)))


def pick(random, choices):
    return choices[random.integers(len(choices))]


def damage_bytes(random, graph):
    content = bytearray(write_model(graph, keep_names=False))
    for at in random.integers(len(content) - 4, size=random.integers(1, 4)):
        if random.random() < 0.5:
            content[at] ^= 1 << random.integers(8)
        else:
            struct.pack_into("<i", content, at & ~3, pick(random, EDGES))
    return bytes(content)


def damage_graph(random, graph):
    """Damage that leaves a sound flatbuffer, and so gets past the reader."""
    graph = graph.copy()
    op = pick(random, list(graph.all_operators()))
    tensor = pick(random, [each for each in (*op.inputs, *op.outputs) if each] or graph.inputs)
    numbers = [key for key, value in op.options.items() if type(value) in (int, float)]
    match random.integers(5):
        case 0 if tensor.quantization:
            scales = (10 ** random.uniform(-11, 6),) * len(tensor.quantization.scales)
            tensor.quantization = replace(tensor.quantization, scales=scales)
        case 1 if numbers:
            op.options[pick(random, numbers)] = pick(random, EDGES)
        case 2 if tensor.dtype == "int32" and tensor.data is not None:
            tensor.data = tensor.data.copy()
            tensor.data.put(random.integers(tensor.size), pick(random, EDGES))
        case 3:
            tensor.dtype = pick(random, TYPES)
        case _:
            tensor.shape = tuple(random.integers(5, size=random.integers(6)).tolist())
            tensor.data = None if tensor.data is None else np.resize(tensor.data, tensor.shape)
    with np.errstate(all="ignore"):
        return write_model(graph)


def outcome(content):
    try:
        model = parse_model(content, Path("damaged.tflite"))
        graph = repair(model).graph
        if graph.input.size <= LARGEST_INPUT:
            verify_repair(model, graph, random_inputs(graph, 2))
    except InputError as error:
        assert len(str(error).splitlines()) == len(error.problems)
        return "refused"
    return "ran"


def main(first, count):
    groups = [list(networks()), [build(LAYERS[kind], dtype) for kind, dtype in KERNEL_CASES]]
    warnings.simplefilter("error")
    for seed in range(first, first + count):
        print(seed, end=" ", flush=True)
        random = np.random.default_rng(seed)
        damage = pick(random, [damage_bytes, damage_graph])
        print(outcome(damage(random, pick(random, pick(random, groups)))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
