"""Counts each compiled operator's instructions beside a plain C loop, on emulated RISC-V.

    python -m benchmarks.operators [WORD]...

It exits with status 1 if an output is wrong or an operator is slower than its loop.
"""

# The graphs come from the tests' builder, which has no types.
# mypy: allow-untyped-calls
import sys
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from benchmarks.speed import measure
from tests.support.graphs import Net, per_tensor, random_inputs
from tflm_gen.ir.graph import Graph, Tensor
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.machine import Machine

LENGTH, DEPTH, FILTERS = 50, 10, 22
FORMS = (("int8", "rv32imac"), ("float32", "rv32imac"), ("float32", "rv32imafc"))
_MARGINS = [[0, 0], [0, 0], [2, 2], [0, 0]]
_STEPS = per_tensor(0.0176, -3)
Layer = Callable[[Net, Tensor], Tensor]

LAYERS: dict[str, Layer] = {
    "convolution": lambda net, x: net.conv(x, FILTERS, (1, 7), (1, 2), padding="VALID"),
    "pointwise": lambda net, x: net.conv(x, FILTERS, (1, 1)),
    "depthwise_3": lambda net, x: net.depthwise(x, (1, 3), padding="VALID"),
    "depthwise_7": lambda net, x: net.depthwise(x, (1, 7), (1, 2), padding="VALID"),
    "dense": lambda net, x: net.dense(net.reshape(x, (1, -1)), FILTERS),
    "matrix_product": lambda net, x: net.op("BATCH_MATMUL", x, x, adj_y=True),
    "max_pool": lambda net, x: net.pool(x, (1, 2)),
    "average_pool": lambda net, x: net.pool(x, (1, 3), kind="AVERAGE_POOL_2D"),
    "reduce_max": lambda net, x: net.reduce("REDUCE_MAX", x, (1, 2)),
    "mean": lambda net, x: net.reduce("MEAN", x, (1, 2)),
    "softmax": Net.softmax,
    "add": lambda net, x: net.binary("ADD", x, (DEPTH,)),
    "multiply": lambda net, x: net.binary("MUL", x, (DEPTH,)),
    "maximum": lambda net, x: net.binary("MAXIMUM", x, (DEPTH,)),
    "prelu": lambda net, x: net.binary("PRELU", x, (DEPTH,)),
    "relu": lambda net, x: net.op("RELU", x),
    "leaky_relu": lambda net, x: net.op("LEAKY_RELU", x, alpha=0.2),
    "elu": lambda net, x: net.op("ELU", x),
    "logistic": lambda net, x: net.op("LOGISTIC", x),
    "hyperbolic_tangent": lambda net, x: net.op("TANH", x),
    "gelu": lambda net, x: net.op("GELU", x),
    "transpose": lambda net, x: net.op("TRANSPOSE", x, [0, 1, 3, 2]),
    "pad": lambda net, x: net.op("PAD", x, _MARGINS),
    "mirror_pad": lambda net, x: net.op("MIRROR_PAD", x, _MARGINS, mode="REFLECT"),
    "concatenate": lambda net, x: net.concatenate([x, x], 3),
    "slice": lambda net, x: net.op("SLICE", x, [0, 0, 0, 1], [1, 1, LENGTH, 3]),
    "dequantize": lambda net, x: net.op("DEQUANTIZE", x, dtype="float32"),
    "quantize": lambda net, x: net.op("QUANTIZE", x, dtype="int8", quantization=_STEPS),
}
"""By the name of the function in plain_operators.c."""


def _graph(name: str, dtype: str) -> Graph:
    net = Net((1, 1, LENGTH, DEPTH), "float32" if name == "quantize" else dtype)
    graph: Graph = net.finish(LAYERS[name](net, net.input))
    return graph


def _plain_machine(dtype: str, isa: str) -> Machine:
    sizes = {"LENGTH": LENGTH, "DEPTH": DEPTH, "FILTERS": FILTERS, "INT8": int(dtype == "int8")}
    flags = [f"-D{name}={size}" for name, size in sizes.items()]
    machine = Machine(build_image([Path(__file__).with_name("plain_operators.c")], (), isa, flags))
    values = random_inputs(_graph("relu", dtype), FILTERS)
    machine.write(machine.address("input"), values[-1])
    machine.write(machine.address("weights"), values)
    if dtype == "int8":
        machine.write(machine.address("reals"), values[-1] * np.float32(_STEPS.scale))
    return machine


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
def main(words: tuple[str, ...]) -> None:
    machines = [_plain_machine(*form) for form in FORMS]
    click.echo("| operator | " + " | ".join(f"{dtype}, {isa}" for dtype, isa in FORMS) + " |")
    click.echo("|---" * (1 + len(FORMS)) + "|")
    failed = False
    for name in (name for name in LAYERS if not words or any(word in name for word in words)):
        cells = [name]
        for (dtype, isa), machine in zip(FORMS, machines, strict=True):
            if dtype != "int8" and name.endswith("quantize"):
                cells.append("-")
                continue
            found, plain = measure(_graph(name, dtype), isa), machine.call(name).instructions
            ours = sum(found.layers.values())
            fault = " WRONG" if not found.is_right else " SLOWER" if ours > plain else ""
            cells.append(f"{ours:,} ({plain:,}){fault}")
            failed |= bool(fault)
        click.echo(f"| {' | '.join(cells)} |")
    sys.exit(failed)


if __name__ == "__main__":
    main()
