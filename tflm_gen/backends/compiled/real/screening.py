"""Keeps a NaN in the input, or a large value that nothing reads, from misleading fixed point."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.precision.precision import Precision, computed_floats
from tflm_gen.backends.compiled.program import Call, Kernel, Place, Program, Region, Step, table
from tflm_gen.backends.compiled.real.functions import is_elementwise
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.window import Window

_CLEAR = Kernel("tg_clear_unread", 60)
_FIND_NAN = Kernel("tg_find_nan", 120)
_PASS_NAN_ON = Kernel("tg_pass_nan_on", 30)


def screened(program: Program, graph: Graph, precision: Precision) -> Program:
    """The program between the two steps that screen it, if it has any fixed point."""
    is_real = program.input.dtype == program.output.dtype == "float32"
    is_fixed = bool(precision.fixed) or any(
        call.kernel.function == "tg_patchwise" for step in program.steps for call in step.calls
    )
    if not (is_real and is_fixed and isinstance(program.output.memory, Region)):
        return program
    has_nan = Place(Region(1, "has_nan"), "bool")
    clearing = tuple(_clearing(_needed(graph), program.input))
    first = Step(
        "screen_input",
        (),
        (*clearing, _FIND_NAN(graph.input.size, program.input, has_nan)),
        about="Clears what nothing reads, and looks for NaN" if clearing else "Looks for NaN",
    )
    last = Step(
        "pass_nan_on",
        (),
        (_PASS_NAN_ON(graph.output.size, has_nan, program.output),),
        about="Makes the output NaN if the input held one",
    )
    return replace(program, body=[first, *program.body, last])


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


def _clearing(needed: Array, start: Place) -> Iterator[Call]:
    """Clears whole rows, columns or channels."""
    for axis, extent in enumerate(needed.shape):
        unread = ~np.moveaxis(needed, axis, 0).reshape(extent, -1).any(axis=1)
        rows, step = math.prod(needed.shape[:axis]), math.prod(needed.shape[axis + 1 :])
        edges = np.flatnonzero(np.diff(unread, prepend=False, append=False)) * step
        if edges.size:
            runs = table("unread", edges.astype(np.int32), "The start and end of each run.")
            yield _CLEAR(rows, extent * step, edges.size // 2, runs, start)
