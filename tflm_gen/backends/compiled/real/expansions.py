"""Writes float operators that have no kernel of their own in terms of those that do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tflm_gen.ir.evaluate import output_shapes
from tflm_gen.ir.graph import Graph, Operator, Tensor, constant, integers
from tflm_gen.ir.operators import matrices
from tflm_gen.ir.operators.definition import activation

_FUSES_RELU = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_LEAST_NORM = 1e-6


@dataclass
class _Writer:
    """Collects operators, all named after the layer that they stand for."""

    name: str
    operators: list[Operator] = field(default_factory=list)

    def __call__(self, kind: str, *inputs: Tensor | None, **options: Any) -> Tensor:
        return self.several(1, kind, *inputs, **options)[0]

    def several(
        self, count: int, kind: str, *inputs: Tensor | None, **options: Any
    ) -> list[Tensor]:
        dtype = options.pop("dtype", "float32")
        op = Operator(
            kind, [*inputs], [Tensor(self.name, dtype, ()) for _ in range(count)], options
        )
        for output, shape in zip(op.outputs, output_shapes(op), strict=True):
            output.shape = shape
        self.operators.append(op)
        return op.outputs

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self("RESHAPE", x, integers("shape", shape))

    def along_rows(self, kind: str, x: Tensor) -> Tensor:
        return self(kind, x, integers("axes", [-1]), keep_dims=True)

    def activate(self, name: str, x: Tensor) -> Tensor:
        return x if name == "NONE" else self(name, x)


def expand(graph: Graph) -> None:
    graph.operators = [part for op in graph.operators for part in _expanded(op)]


def _expanded(op: Operator) -> list[Operator]:
    write = _Writer(op.name)
    if op.kind in ("REDUCE_ANY", "REDUCE_ALL"):
        _reduce_truths(write, op)
    elif op.outputs and op.output.dtype == "float32":
        EXPANSIONS.get(op.kind, _separate_activation)(write, op)
    if not write.operators:
        return [op]
    write.operators[-1].outputs = op.outputs
    return write.operators


def _number(value: float) -> Tensor:
    return constant("number", np.array(value, np.float32))


def _separate_activation(write: _Writer, op: Operator) -> None:
    name = activation(op)
    if name != "NONE" and not (name == "RELU" and op.kind in _FUSES_RELU):
        write(
            name, write(op.kind, *op.inputs, **op.options | {"fused_activation_function": "NONE"})
        )


def _add_all(write: _Writer, op: Operator) -> None:
    total = op.input()
    for term in op.inputs[1:]:
        total = write("ADD", total, term)


def _softmax(write: _Writer, op: Operator) -> None:
    if op.options.get("beta", 1) != 1:
        write("SOFTMAX", write("MUL", op.input(), _number(op.options["beta"])))


def _log_softmax(write: _Writer, op: Operator) -> None:
    shifted = write("SUB", op.input(), write.along_rows("REDUCE_MAX", op.input()))
    write("SUB", shifted, write("LOG", write.along_rows("SUM", write("EXP", shifted))))


def _normalize(write: _Writer, op: Operator) -> None:
    norm = write("SQRT", write.along_rows("SUM", write("SQUARE", op.input())))
    write.activate(
        activation(op), write("DIV", op.input(), write("MAXIMUM", norm, _number(_LEAST_NORM)))
    )


def _l2_pool(write: _Writer, op: Operator) -> None:
    options = op.options | {"fused_activation_function": "NONE"}
    mean = write("AVERAGE_POOL_2D", write("SQUARE", op.input()), **options)
    write.activate(activation(op), write("SQRT", mean))


def _reduce_truths(write: _Writer, op: Operator) -> None:
    numbers = write("SELECT_V2", op.input(), _number(1), _number(0))
    kind = "REDUCE_MAX" if op.kind == "REDUCE_ANY" else "REDUCE_MIN"
    write("GREATER", write(kind, numbers, op.input(1), **op.options), _number(0), dtype="bool")


def _dense(write: _Writer, op: Operator) -> None:
    """Converters also use a dense layer for the product of two computed matrices."""
    if all(tensor is None or tensor.data is not None for tensor in op.inputs[1:]):
        _separate_activation(write, op)
        return
    weights, bias = op.input(1), op.optional_input(2)
    if weights.data is None:
        rows = write.reshape(op.input(), -1, weights.shape[1])
        total = write.reshape(write("BATCH_MATMUL", rows, weights, adj_y=True), *op.output.shape)
    else:
        total = write(op.kind, op.input(), weights, keep_num_dims=op.options.get("keep_num_dims"))
    write.activate(activation(op), write("ADD", total, bias) if bias else total)


def _convolution(write: _Writer, op: Operator) -> None:
    """A kernel as wide as its input sees the columns as channels, which can then be balanced."""
    (images, rows, columns, depth), weights = op.input().shape, op.input(1)
    is_as_wide = columns > 1 and weights.shape[2:] == (columns, depth) and op.output.shape[2] == 1
    if not is_as_wide or weights.data is None or op.options["padding"] != "VALID":
        _separate_activation(write, op)
        return
    source = write.reshape(op.input(), images, rows, 1, -1)
    merged = constant(weights.name, weights.data.reshape(*weights.shape[:2], 1, -1))
    write(op.kind, source, merged, *op.inputs[2:], **op.options)
    write.operators += _expanded(write.operators.pop())


def _matrix_product(write: _Writer, op: Operator) -> None:
    right = op.input(1)
    is_one_matrix = right.size == right.shape[-1] * right.shape[-2]
    if right.data is not None and is_one_matrix and not op.options.get("adj_x"):
        matrix = right.data.reshape(right.shape[-2:])
        weights = constant(right.name, matrix if op.options.get("adj_y") else matrix.T)
        write.reshape(write("FULLY_CONNECTED", op.input(), weights), *op.output.shape)


def _fused_lstm(write: _Writer, op: Operator) -> None:
    """The counted loop that Keras would have exported. The state starts at zero."""

    def swap_batch_and_time(x: Tensor) -> Tensor:
        if op.options.get("time_major") or 1 in x.shape[:2]:
            order = (0, 1, 2) if op.options.get("time_major") else (1, 0, 2)
            return write.reshape(x, *(x.shape[axis] for axis in order))
        return write("TRANSPOSE", x, integers("order", [1, 0, 2]))

    weights = [op.input(index) for index in (*range(1, 9), *matrices.LSTM_BIASES)]
    if any(tensor.data is None for tensor in weights):
        return
    sequence = swap_batch_and_time(op.input())
    steps, batch, _ = sequence.shape
    state = constant("state", np.zeros((batch, op.output.shape[2]), np.float32))
    kept = constant("kept", np.zeros((steps, *state.shape), np.float32))
    starts = [integers("counter", 0), state, state, kept, sequence]

    def values() -> list[Tensor]:
        return [Tensor(op.name, start.dtype, start.shape) for start in starts]

    test, counters = _Writer(op.name), values()
    going_on = test("LESS", counters[0], integers("steps", steps), dtype="bool")
    graphs = {"cond": Graph(counters, [going_on], test.operators), "body": _lstm_body(op, values())}
    results = values()
    write.operators.append(Operator("WHILE", [*starts], results, {}, graphs))
    swap_batch_and_time(results[3])


def _lstm_body(op: Operator, values: list[Tensor]) -> Graph:
    write = _Writer(op.name)
    counter, hidden, cell, kept, sequence = values
    from_input, from_state, bias = (
        constant(op.name, np.concatenate([op.constant(index) for index in group]))
        for group in (
            matrices.LSTM_INPUT_WEIGHTS,
            matrices.LSTM_RECURRENT_WEIGHTS,
            matrices.LSTM_BIASES,
        )
    )
    seen = write("FULLY_CONNECTED", write("GATHER", sequence, counter, axis=0), from_input, bias)
    gates = write("ADD", seen, write("FULLY_CONNECTED", hidden, from_state))
    admit, keep, new, emit = write.several(4, "SPLIT", integers("axis", 1), gates, num_splits=4)
    admitted = write("MUL", write("LOGISTIC", admit), write.activate(activation(op), new))
    cell = write("ADD", write("MUL", write("LOGISTIC", keep), cell), admitted)
    if op.options.get("cell_clip"):
        cell = write("RELU_N1_TO_1", cell, limit=op.options["cell_clip"])
    hidden = write("MUL", write("LOGISTIC", emit), write.activate(activation(op), cell))
    zero = integers("zero", 0)
    start = write("PACK", counter, zero, zero, axis=0, values_count=3, dtype="int32")
    kept = write("DYNAMIC_UPDATE_SLICE", kept, write.reshape(hidden, 1, *hidden.shape), start)
    following = write("ADD", counter, integers("one", 1), dtype="int32")
    return Graph(values, [following, hidden, cell, kept, sequence], write.operators)


EXPANSIONS: dict[str, Callable[[_Writer, Operator], None]] = {
    "ADD_N": _add_all,
    "BATCH_MATMUL": _matrix_product,
    "CONV_2D": _convolution,
    "FULLY_CONNECTED": _dense,
    "L2_NORMALIZATION": _normalize,
    "L2_POOL_2D": _l2_pool,
    "LOG_SOFTMAX": _log_softmax,
    "SOFTMAX": _softmax,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _fused_lstm,
}
