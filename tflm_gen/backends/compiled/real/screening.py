"""The steps between a float input and fixed point: they deal with NaN, and with unread values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from tflm_gen.backends.compiled.precision.precision import Form, Precision, computed_floats
from tflm_gen.backends.compiled.program import (
    Call,
    Kernel,
    Loop,
    Place,
    Program,
    Region,
    Step,
    table,
)
from tflm_gen.backends.compiled.real.fixed import converted_floats
from tflm_gen.backends.compiled.real.functions import is_elementwise
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.window import Window

_CLEAR = Kernel("tg_clear_unread", 60)
_FIND_NAN = Kernel("tg_find_nan", 120)
_PASS_NAN_ON = Kernel("tg_pass_nan_on", 30)


def screened(program: Program, graph: Graph, precision: Precision) -> Program:
    """The program with the steps that screen its input, if it has any fixed point."""
    is_fixed = any(form is not Form.FLOAT for form in precision.forms.values())
    if not (is_fixed and program.input.dtype == "float32"):
        return program
    entry, clearing = program.fixed_input, []
    if precision.clears_unread and (calls := tuple(_clearing(graph, program.input))):
        clearing.append(Step("clear", (), calls, about="Clears what nothing reads"))
    before, after = [], []
    if program.output.dtype == "float32" and isinstance(program.output.memory, Region):
        has_nan = Place(Region(1, "has_nan"), "bool")
        before = _finding_nan((entry.before if entry else program.body)[0], program, graph, has_nan)
        last = _PASS_NAN_ON(graph.output.size, has_nan, program.output)
        about = "Makes the output NaN if the input held one"
        after.append(Step("pass_nan_on", (), (last,), about=about))
    if not entry:
        return replace(program, body=[*clearing, *before, *program.body, *after])
    entry = replace(entry, before=before + entry.before, after=after)
    return replace(program, body=[*clearing, *program.body], fixed_input=entry)


def _finding_nan(first: Step | Loop, program: Program, graph: Graph, has_nan: Place) -> list[Step]:
    """A step that looks for NaN. None is needed if the first converts the whole input: it looks."""
    if isinstance(first, Step) and converted_floats(first) == (program.input, graph.input.size):
        (call,) = first.calls
        first.calls = (replace(call, arguments=(*call.arguments[:-1], has_nan)),)
        first.about += ". Looks for NaN"
        return []
    call = _FIND_NAN(graph.input.size, program.input, has_nan)
    return [Step("screen_input", (), (call,), about="Looks for NaN")]


def _needed(graph: Graph) -> Array:
    """Which elements of the input the output depends on."""
    needed = {tensor: np.ones(tensor.shape, bool) for tensor in graph.outputs}
    for op in reversed(graph.operators):
        for tensor in computed_floats(op.inputs):
            read = np.ones(tensor.shape, bool)
            if len(op.outputs) == 1 and op.output in needed:
                read = _read_by(op, tensor, needed[op.output])
            needed[tensor] = needed.get(tensor, False) | read
    return needed.get(graph.input, np.ones(graph.input.shape, bool))


def _read_by(op: Operator, tensor: Tensor, needed: Array) -> Array:
    """The elements of `tensor` that go into the `needed` ones of the operator's output."""
    if op.has(Trait.LINEAR | Trait.POOL):
        window = Window.of(op)
        outputs = needed.reshape(window.images, *(axis.positions for axis in window), -1)
        pixels = window.columns.covered(window.rows.covered(outputs.max(axis=3), 1), 2)
        return np.repeat(pixels, window.channels).reshape(tensor.shape)
    if is_elementwise(op) and tensor.shape == needed.shape:
        return needed
    operands = [other for other in op.inputs if other]
    if op.has(Trait.REARRANGES) and all(t is tensor or t.data is not None for t in operands):
        numbers = np.arange(1.0, tensor.size + 1).reshape(tensor.shape)
        moved = compute(op, [numbers if t.data is None else t.data for t in operands])[0]
        return np.isin(numbers, moved.reshape(needed.shape)[needed])
    return np.ones(tensor.shape, bool)


def _unread_slices(graph: Graph) -> list[Array]:
    """Along each axis of the input, the indices at which nothing is read."""
    needed = _needed(graph)
    return [
        np.asarray(~np.moveaxis(needed, axis, 0).reshape(extent, -1).any(axis=1))
        for axis, extent in enumerate(needed.shape)
    ]


def unread_elements(graph: Graph) -> Array:
    """The elements of the input that are cleared."""
    slices = np.meshgrid(*_unread_slices(graph), indexing="ij", sparse=True)
    return np.asarray(reduce(np.logical_or, slices, np.zeros(graph.input.shape, bool)))


def _clearing(graph: Graph, start: Place) -> Iterator[Call]:
    """Clears whole rows, columns or channels."""
    shape = graph.input.shape
    for axis, unread in enumerate(_unread_slices(graph)):
        rows, step = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        edges = np.flatnonzero(np.diff(unread, prepend=False, append=False)) * step
        if edges.size:
            runs = table("unread", edges.astype(np.int32), "The start and end of each run.")
            yield _CLEAR(rows, shape[axis] * step, edges.size // 2, runs, start)
