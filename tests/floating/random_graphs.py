"""Random float graphs with odd sizes, from a seed."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from tests.floating.harness import input_sets, sensor_range, sets_in_range
from tests.support.graphs import TRIALS, Net, as_model
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.graph import Graph
from tflm_gen.passes.repair import PASSES, repair

ACTIVATIONS = (
    "RELU",
    "RELU6",
    "RELU_N1_TO_1",
    "TANH",
    "LOGISTIC",
    "ELU",
    "HARD_SWISH",
    "ABS",
    "NEG",
)


class RandomNet(Net):
    """Each method that starts with `add_` takes and gives [batch, rows, columns, channels]."""

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def window(self, x, most):
        kernel = [self.number(1, min(extent, most)) for extent in x.shape[1:3]]
        return kernel, [self.pick(1, 1, 2, 3) for _ in kernel]

    def sliding(self, x):
        kernel, stride = self.window(x, self.pick(3, 7, 19))
        padding = self.pick("SAME", "VALID")
        spreads = padding == "SAME" and self.pick(False, False, True)
        return {
            "kernel": kernel,
            "stride": (1, 1) if spreads else stride,
            "dilation": [self.number(1, 3) if spreads else 1 for _ in kernel],
            "padding": padding,
            "activation": self.pick("NONE", "RELU", "RELU", "RELU6"),
        }

    def add_convolution(self, x):
        groups = self.pick(1, 1, 1, 2) if x.shape[3] % 2 == 0 else 1
        return self.conv(x, groups * self.pick(1, 3, 8, 11, 22), groups=groups, **self.sliding(x))

    def add_depthwise(self, x):
        return self.depthwise(x, multiplier=self.pick(1, 1, 2), **self.sliding(x))

    def add_block(self, x):
        x = self.conv(
            x, self.number(2, 13), self.window(x, 5)[0], activation=self.pick("NONE", "RELU")
        )
        x = self.pick(self.add_batch_norm, self.add_activation, lambda x: x)(x)
        return self.pool(x, self.window(x, 4)[0], padding=self.pick("SAME", "VALID", "VALID"))

    def add_pool(self, x):
        kind = self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        return self.pool(x, *self.window(x, 5), self.pick("SAME", "VALID"), kind)

    def add_dense(self, x):
        return self.dense(
            x, self.number(1, 20), self.pick("NONE", "RELU"), bias=self.pick(True, False)
        )

    def add_activation(self, x):
        return self.pick(
            lambda: self.op(self.pick(*ACTIVATIONS), x),
            lambda: self.op(self.pick(*ACTIVATIONS), x),
            lambda: self.op("LEAKY_RELU", x, alpha=self.pick(0.2, -0.5, 3.0)),
            lambda: self.op("GELU", x, approximate=self.pick(True, False)),
            lambda: self.binary("PRELU", x, self.broadcast_shape(x)),
        )()

    def broadcast_shape(self, x):
        return tuple(self.pick(1, extent) for extent in x.shape[self.number(0, 4) :])

    def add_batch_norm(self, x):
        return self.binary("ADD", self.binary("MUL", x, x.shape[3:]), x.shape[3:])

    def add_learned_batch_norm(self, x):
        """With the statistics of the values that reach it, as Keras learns them."""
        seen = np.reshape(self.trials[x], (-1, x.shape[3]))
        return self.batch_norm(x, seen.mean(axis=0), seen.std(axis=0))

    def batch_norm(self, x, mean, std):
        scale = self.random.uniform(0.5, 1.5, len(mean)) / np.sqrt(std**2 + 1e-3)
        shift = self.random.normal(size=len(mean)) / 10 - mean * scale
        return self.binary("ADD", self.binary("MUL", x, scale), shift)

    def normalization(self, x, mean, std):
        return self.binary("MUL", self.binary("SUB", x, mean), 1 / np.maximum(std, 1e-7))

    def add_constant(self, x):
        kind = self.pick("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM")
        values = self.random.uniform(0.3, 2, self.broadcast_shape(x)) * self.pick(1, -1)
        operands = [x, self.constant(x, values)]
        return self.op(kind, *operands[:: 1 if kind == "DIV" else self.pick(1, -1)])

    def add_residual(self, x):
        branch = self.conv(x, x.shape[3], self.window(x, 3)[0], activation="RELU")
        return self.op(self.pick("ADD", "ADD", "SUB", "MAXIMUM", "MINIMUM"), x, branch)

    def add_gate(self, x):
        summary = self.reduce(self.pick("MEAN", "REDUCE_MAX"), x, (1, 2), keep_dims=True)
        return self.op("MUL", x, self.op("LOGISTIC", self.dense(summary, x.shape[3])))

    def add_reduction(self, x):
        axes = self.pick((1,), (2,), (3,), (1, 2), (1, 3))
        return self.reduce(self.pick("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), x, axes, True)

    def add_movement(self, x):
        margins = [[0, 0], *self.random.integers(0, 2, (3, 2)).tolist()]
        begin = [0, *(self.number(0, extent // 2) for extent in x.shape[1:])]
        return self.pick(
            lambda: self.op("PAD", x, margins),
            lambda: self.op("TRANSPOSE", x, [0, *(1 + self.random.permutation(3))]),
            lambda: self.op("SLICE", x, begin, [-1] * 4),
            lambda: self.concatenate([x, self.add_activation(x)], self.number(1, 3)),
            lambda: self.reshape(x, (x.shape[0], 1, x.shape[1], -1)),
        )()

    def add_layer_norm(self, x):
        mean = self.reduce("MEAN", x, (3,), True)
        variance = self.reduce("MEAN", self.op("SQUARED_DIFFERENCE", x, mean), (3,), True)
        scale = self.op("RSQRT", self.binary("ADD", variance, 1e-3))
        return self.op("MUL", self.op("SUB", x, mean), scale)

    def add_attention(self, x):
        keys = self.op("TANH", self.dense(x, 3))
        scores = self.op("BATCH_MATMUL", keys, keys, adj_y=True)
        return self.op("BATCH_MATMUL", self.softmax(scores), x, adj_x=self.pick(True, False))

    def add_recurrent(self, x):
        x, units = self.reshape(x, (1, -1, x.shape[3])), self.number(1, 9)
        if cell := self.pick("gru", "lstm", "rnn", None):
            x = self.recurrent(x, cell, units, self.pick(True, False), self.pick(True, False))
            self.trials[x] = [np.zeros(x.shape)] * len(self.trials[self.input])
        else:
            x = self.fused_lstm(x, units)
        return self.reshape(x, (1, 1, -1, units))


LAYERS = sorted(name for name in vars(RandomNet) if name.startswith("add_"))


def random_statistics(random, channels):
    """The mean and std of channels that are centred, have a large offset, or are constant."""
    size, kind = (
        10 ** random.uniform(-3, 4, channels),
        random.choice(3, channels, p=[0.6, 0.2, 0.2]),
    )
    mean = np.float32(size * random.normal(size=channels))
    return mean, size * np.choose(kind, [1, 10 ** random.uniform(-4, 0, channels), 0])


class Case(NamedTuple):
    meaning: Graph
    """The model with no fold or other repair that could change its accuracy."""
    graph: Graph
    given: InputRange | None
    sets: dict


def random_case(seed, layers=5):
    """A third take any input. The rest have a sensor's range, and half of those have learned the
    statistics of their data, in a normalization before or after their first layer."""
    random, kind = np.random.default_rng(seed), ("any", "raw", "normalized")[seed % 3]
    rows, columns = ((1, 29), (1, 48), (23, 1), (9, 7), (14, 3))[random.integers(5)]
    shape = random.choice([1, 1, 1, 2]).item(), rows, columns, random.integers(1, 7).item()
    net = RandomNet(shape, seed=seed)
    x, mean, std = net.input, 0, 1
    full_scales = random.choice([2, 16, 250, 2000, 32768], net.pick(1, shape[3]))
    if kind == "normalized":
        mean, std = random_statistics(random, shape[3])
        full_scales = (np.abs(mean) + 4 * std) * 10 ** random.uniform(0, 2, shape[3])
        net.trials[x] = list(mean + std * random.normal(size=(TRIALS, *shape)))
        if first := net.pick(net.normalization, net.batch_norm, None):
            x = first(x, mean, std)
        else:
            x = net.add_learned_batch_norm(net.pick(net.add_convolution, net.add_depthwise)(x))
    for _ in range(layers):
        x = getattr(net, net.pick(*LAYERS) if x.size < 2000 else "add_reduction")(x)
    if net.pick(True, False):
        x = net.dense(net.reshape(x, (1, -1)), net.number(2, 30), "RELU")
        x = net.pick(net.softmax, lambda x: x)(net.dense(x, net.number(2, 5)))
    model = as_model(net.finish(x))
    with patch.dict(PASSES, clear=True):
        meaning = repair(model).graph
    given = None if kind == "any" else sensor_range(meaning, full_scales, net.pick(True, False))
    sets = sets_in_range(meaning, given, mean, std, seed=seed) if given else input_sets(meaning)
    return Case(meaning, repair(model).graph, given, sets)
