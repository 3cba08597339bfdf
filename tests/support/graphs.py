"""Builds small graphs with seeded weights, in the form that the repairs leave.

    net = Net((1, 1, 40, 3), "int8", seed=1)
    x = net.pool(net.conv(net.input, 8, (1, 5), activation="RELU"), (1, 4))
    graph = net.finish(net.softmax(net.dense(net.reduce("MEAN", x, (1, 2)), 3)))

Every net is built in float and run on a few inputs as it grows. An int8 net takes its scales from
those runs, as a converter would, so its values spread over the whole range.
"""

import math
from pathlib import Path

import numpy as np

from tflm_gen.frontend.reader import parse_model
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.definition import DEFINITIONS, Trait
from tflm_gen.ir.evaluate import compute, output_shapes
from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, constant, integers
from tflm_gen.ir.schema import options
from tflm_gen.reference.tensors import dequantize, quantize

FIXED_QUANTIZATION = {
    "SOFTMAX": (1 / 256, -128),
    "LOGISTIC": (1 / 256, -128),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (16 / 256, 127),
}
KEEP_QUANTIZATION = {
    *("MAX_POOL_2D", "AVERAGE_POOL_2D", "REDUCE_MAX", "REDUCE_MIN", "MAXIMUM", "MINIMUM"),
    "RESIZE_BILINEAR",
}
TRIALS = 4


def per_tensor(scale, zero_point):
    return Quantization((float(np.float32(scale)),), (zero_point,))


def covering(values):
    low, high = min(np.nanmin(values), 0), max(np.nanmax(values), 1e-3)
    scale = (high - low) / 255
    return per_tensor(scale, round(-128 - low / scale))


def random_inputs(graph, count=8, seed=0):
    """Normal values for a float input, and the whole range for an integer one."""
    random, shape = np.random.default_rng(seed), (count, *graph.input.shape)
    if graph.input.dtype == "float32":
        return random.normal(size=shape).astype(np.float32)
    limits = np.iinfo(graph.input.dtype)
    return random.integers(limits.min, limits.max, shape, graph.input.dtype, endpoint=True)


def as_model(graph):
    """The graph as if it had been read from a user's file."""
    return parse_model(write_model(graph), Path("model.tflite"))


class Net:
    def __init__(self, shape, dtype="float32", seed=0):
        self.random = np.random.default_rng(seed)
        self.operators = []
        trials = self.random.uniform(-2, 2.5, (TRIALS, *shape))
        self.input = Tensor("input", dtype, tuple(shape))
        self.trials = {self.input: list(trials)}
        if dtype != "float32":
            self.input.quantization = per_tensor(4.5 / 255, -15 if dtype == "int8" else 113)

    def finish(self, output):
        return Graph([self.input], [output], self.operators)

    def constant(self, like, values):
        """Values, or seeded ones if given a shape as a tuple, in the type of the tensor `like`."""
        real = self.random.normal(size=values) if isinstance(values, tuple) else values
        tensor = Tensor(f"constant_{len(self.operators)}", like.dtype, np.shape(real))
        tensor.quantization = like.quantization and covering(real)
        tensor.data = quantize(tensor, real)
        return tensor

    def op(self, kind, *inputs, dtype=None, quantization=None, outputs=1, **given):
        """Any operator. An input that is no tensor becomes an int32 constant.

        Gives the output, or a list if there are several.
        """
        inputs = [x if x is None or isinstance(x, Tensor) else integers("at", x) for x in inputs]
        source = next((x for x in inputs if x and x.dtype not in ("int32", "bool")), inputs[0])
        if dtype is None:
            dtype = "bool" if DEFINITIONS[kind].signature.endswith("-> bool") else source.dtype
        name = f"{kind.lower()}_{len(self.operators)}"
        results = [Tensor(name, dtype, ()) for _ in range(outputs)]
        op = Operator(kind, inputs, results, options(kind, **given))
        for result, shape in zip(results, output_shapes(op), strict=True):
            result.shape = shape
        self._try(op)
        for result in results:
            if dtype in ("int8", "uint8"):
                result.quantization = quantization or self._quantization(kind, source, result)
        self.operators.append(op)
        return results[0] if outputs == 1 else results

    def _values(self, tensor):
        if tensor in self.trials:
            return self.trials[tensor]
        data = np.zeros(tensor.shape) if tensor.data is None else tensor.data
        return [dequantize(tensor, data) if tensor.quantization else data] * TRIALS

    def _try(self, op):
        runs = [
            values[:1] if op.kind in ("QUANTIZE", "DEQUANTIZE") else compute(op, values)
            for values in zip(*(self._values(x) for x in op.inputs if x), strict=True)
        ]
        self.trials.update(zip(op.outputs, zip(*runs, strict=True), strict=True))

    def _quantization(self, kind, source, result):
        if kind in FIXED_QUANTIZATION:
            return per_tensor(*FIXED_QUANTIZATION[kind])
        if kind in KEEP_QUANTIZATION or DEFINITIONS[kind].traits & Trait.MOVES_DATA:
            return source.quantization
        found = covering(self.trials[result])
        return per_tensor(found.scale, found.zero_point + 128 * (result.dtype == "uint8"))

    def weights(self, x, shape, axis=0, per_channel=True, bias=True):
        """Weights and bias for a layer that reads `x`, with the outputs along `axis`."""
        channels = shape[axis]
        real = self.random.normal(size=shape) * math.sqrt(channels / math.prod(shape))
        offsets = self.random.normal(size=channels) * 0.2
        name = f"weights_{len(self.operators)}"
        pair = [Tensor(name, x.dtype, shape), Tensor(f"{name}_bias", x.dtype, (channels,))]
        if x.quantization:
            peaks = np.abs(np.moveaxis(real, axis, 0)).reshape(channels, -1).max(1).clip(0.01)
            scales = np.float32((peaks if per_channel else peaks.max(keepdims=True)) / 127)
            zeros, products = (0,) * len(scales), scales * np.float32(x.quantization.scale)
            pair[0].quantization = Quantization(tuple(scales.tolist()), zeros, axis)
            pair[1].quantization = Quantization(tuple(products.tolist()), zeros)
            pair[1].dtype = "int32"
        pair[0].data, pair[1].data = quantize(pair[0], real), quantize(pair[1], offsets)
        return pair[0], pair[1] if bias else None

    def conv(self, x, filters, kernel, stride=(1, 1), dilation=(1, 1), padding="SAME", **more):
        weights = self.weights(x, (filters, *kernel, x.shape[3] // more.pop("groups", 1)))
        return self._window("CONV_2D", [x, *weights], stride, padding, dilation, **more)

    def depthwise(self, x, kernel, stride=(1, 1), dilation=(1, 1), padding="SAME", **more):
        more["depth_multiplier"] = more.pop("multiplier", 1)
        weights = self.weights(x, (1, *kernel, x.shape[3] * more["depth_multiplier"]), axis=3)
        return self._window("DEPTHWISE_CONV_2D", [x, *weights], stride, padding, dilation, **more)

    def pool(self, x, size, stride=None, padding="VALID", kind="MAX_POOL_2D", **more):
        more |= {"filter_height": size[0], "filter_width": size[1]}
        return self._window(kind, [x], stride or size, padding, **more)

    def _window(self, kind, inputs, stride, padding, dilation=None, activation="NONE", **more):
        if dilation:
            more |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
        more |= {"stride_h": stride[0], "stride_w": stride[1], "padding": padding}
        return self.op(kind, *inputs, fused_activation_function=activation, **more)

    def dense(self, x, units, activation="NONE", per_channel=True, bias=True):
        """Over the last axis."""
        weights = self.weights(x, (units, x.shape[-1]), per_channel=per_channel, bias=bias)
        given = {"fused_activation_function": activation, "keep_num_dims": len(x.shape) > 2}
        return self.op("FULLY_CONNECTED", x, *weights, **given)

    def binary(self, kind, x, other, activation="NONE"):
        """`other` is a tensor, or else what `constant` takes."""
        if not isinstance(other, Tensor):
            other = self.constant(x, other)
            if kind in KEEP_QUANTIZATION:
                real = dequantize(other, other.data)
                other.quantization = x.quantization
                other.data = quantize(other, real)
        given = {} if activation == "NONE" else {"fused_activation_function": activation}
        return self.op(kind, x, other, **given)

    def reduce(self, kind, x, axes, keep_dims=False):
        return self.op(kind, x, axes, keep_dims=keep_dims)

    def reshape(self, x, shape):
        return self.op("RESHAPE", x, shape)

    def softmax(self, x):
        return self.op("SOFTMAX", x, beta=1.0)

    def concatenate(self, parts, axis):
        """int8 parts are first brought to one scale, as a converter does."""
        if len({part.quantization for part in parts}) > 1:
            shared = covering(np.concatenate([np.ravel(self._values(part)) for part in parts]))
            parts = [self.op("QUANTIZE", part, quantization=shared) for part in parts]
        return self.op("CONCATENATION", *parts, axis=axis)

    def fused_lstm(self, x, units):
        """Float only. [1, steps, depth] to [1, steps, units]."""
        gates = [self.weights(x, (units, x.shape[2])) for _ in range(4)]
        recurrent = [self.weights(x, (units, units))[0] for _ in range(4)]
        states = [Tensor(name, x.dtype, (1, units), is_variable=True) for name in ("h", "c")]
        inputs = [x, *(weights for weights, _ in gates), *recurrent, None, None, None]
        inputs += [*(bias for _, bias in gates), None, None, *states, None, None, None, None]
        given = {"fused_activation_function": "TANH", "cell_clip": 10.0}
        return self.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, **given)

    def recurrent(self, x, cell, units, sequences=False, backwards=False):
        """A float "gru", "lstm" or "rnn" over [1, steps, depth], as the WHILE that Keras 3 exports.

        Pass the finished graph through `repair(as_model(graph))` for the counted form.
        """
        _, steps, depth = x.shape
        x = self.reshape(x, (steps, 1, depth))
        x = self.op("REVERSE_V2", x, [0]) if backwards else x
        kept = constant("kept", np.zeros((steps if sequences else 1, 1, units), np.float32))
        states = [constant("state", np.zeros((1, units), np.float32))] * (1 + (cell == "lstm"))
        starts = [integers("count", 0), integers("time", 0), kept, *states, x]
        graphs = {"cond": self._condition(starts, steps), "body": self._body(starts, cell)}
        results = [Tensor(f"{cell}_{len(self.operators)}", t.dtype, t.shape) for t in starts]
        self.operators.append(Operator("WHILE", starts, results, {}, graphs))
        if sequences:
            y = self.op("REVERSE_V2", results[2], [0]) if backwards else results[2]
            return self.reshape(y, (1, steps, units))
        masks = {"begin_mask": 6, "end_mask": 6, "shrink_axis_mask": 1}
        return self.op("STRIDED_SLICE", results[2], [-1, 0, 0], [0, 0, 0], [1, 1, 1], **masks)

    def _inner(self, starts):
        inner = Net((1,), seed=self.random.integers(1 << 30))
        inputs = [Tensor(start.name, start.dtype, start.shape) for start in starts]
        inner.trials = {
            tensor: [np.zeros(tensor.shape, tensor.dtype)] * TRIALS for tensor in inputs
        }
        return inner, inputs

    def _condition(self, starts, steps):
        net, inputs = self._inner(starts)
        both = net.op("LOGICAL_AND", *(net.op("LESS", counter, steps) for counter in inputs[:2]))
        return Graph(inputs, [both], net.operators)

    def _body(self, starts, cell):
        net, inputs = self._inner(starts)
        count, time, kept, *states, x = inputs
        later = net.op("ADD", time, 1)
        states = getattr(net, f"_{cell}")(net.op("GATHER", x, time), *states)
        row = net.reshape(states[0], (1, *states[0].shape))
        if kept.shape[0] > 1:
            size = net.op("CONCATENATION", net.reshape(time, [1]), [-1, -1])
            begin = net.op("CONCATENATION", net.reshape(later, [1]), [0, 0])
            before = net._open_slice(kept, integers("begin", [0, 0, 0]), size)
            after = net._open_slice(kept, begin, integers("size", [-1, -1, -1]))
            whole = Tensor("kept", "float32", kept.shape)
            net.operators.append(
                Operator("CONCATENATION", [before, row, after], [whole], options("CONCATENATION"))
            )
            row = whole
        return Graph(inputs, [net.op("ADD", count, 1), later, row, *states, x], net.operators)

    def _open_slice(self, *inputs):
        part = Tensor("part", "float32", (1, 1, 1), open_axes=(0, 1, 2))
        self.operators.append(Operator("SLICE", list(inputs), [part]))
        return part

    def _rnn(self, x, h):
        units = h.shape[1]
        total = self.op("ADD", self.dense(x, units), self.dense(h, units, bias=False))
        return [self.op("TANH", total)]

    def _lstm(self, x, h, c):
        width = 4 * h.shape[1]
        total = self.op("ADD", *(self.dense(source, width, bias=False) for source in (x, h)))
        total = self.binary("ADD", total, (width,))
        admit, keep, new, emit = self.op("SPLIT", 1, total, outputs=4, num_splits=4)
        kept = self.op("MUL", self.op("LOGISTIC", keep), c)
        c = self.op("ADD", kept, self.op("MUL", self.op("LOGISTIC", admit), self.op("TANH", new)))
        return [self.op("MUL", self.op("LOGISTIC", emit), self.op("TANH", c)), c]

    def _gru(self, x, h):
        units = h.shape[1]
        inner, masks = self.dense(h, 3 * units), {"begin_mask": 1, "end_mask": 1}
        old = [
            self.op("STRIDED_SLICE", inner, [0, at], [0, at + units], [1, 1], **masks)
            for at in range(0, 3 * units, units)
        ]
        new = self.op("SPLIT", -1, self.dense(x, 3 * units), outputs=3, num_splits=3)
        keep, reset = (self.op("LOGISTIC", self.op("ADD", new[n], old[n])) for n in (0, 1))
        candidate = self.op("TANH", self.op("ADD", new[2], self.op("MUL", reset, old[2])))
        fresh = self.op("MUL", self.op("SUB", self.constant(h, 1.0), keep), candidate)
        return [self.op("ADD", self.op("MUL", keep, h), fresh)]


def gesture_cnn(dtype="float32", window=40, channels=3, classes=3, seed=0):
    """Two Conv1D blocks and a dense head, on [1, window, channels]."""
    net = Net((1, window, channels), dtype, seed)
    x = net.reshape(net.input, (1, 1, window, channels))
    for filters in (8, 12):
        x = net.pool(net.conv(x, filters, (1, 5), activation="RELU"), (1, 2))
    x = net.dense(net.reduce("MEAN", x, (1, 2)), 16, "RELU")
    return net.finish(net.softmax(net.dense(x, classes)))


def mlp(dtype="float32", inputs=18, hidden=(16,), classes=3, seed=0, softmax=True):
    net = Net((1, inputs), dtype, seed)
    x = net.input
    for units in hidden:
        x = net.dense(x, units, "RELU")
    x = net.dense(x, classes)
    return net.finish(net.softmax(x) if softmax else x)
