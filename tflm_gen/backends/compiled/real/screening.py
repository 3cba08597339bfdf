"""The ways into a model in fixed point: from mantissas, or from floats, which are screened for NaN
and for large values that nothing reads.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from tflm_gen.backends.compiled.precision.precision import Form, Precision, computed_floats
from tflm_gen.backends.compiled.program import (
    Call,
    FixedInput,
    Kernel,
    Place,
    Program,
    Region,
    Step,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.real.functions import is_elementwise
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.window import Window

_CLEAR = Kernel("tg_clear_unread", 60)
_FIND_NAN = Kernel("tg_find_nan", 120)
_PASS_NAN_ON = Kernel("tg_pass_nan_on", 30)


def screened_program(builder: ProgramBuilder) -> Program:
    """Lowers the whole graph and, if it has any fixed point, adds the steps around it."""
    graph = builder.graph
    entry, program = _fixed_input(builder), builder.program()
    if not is_screened(graph, builder.precision):
        return program
    body, after = program.body, []
    if program.output.dtype == "float32" and isinstance(program.output.memory, Region):
        if not builder.has_nan:
            builder.has_nan = builder.allocate("bool", 1, "has_nan")
            body = [nan_search(builder, builder.has_nan), *body]
        last = _PASS_NAN_ON(graph.output.size, builder.has_nan, program.output)
        about = "Makes the output NaN if the input held one"
        after.append(Step("pass_nan_on", (), (last,), about=about))
    body = [*clearing_steps(builder), *body]
    if not entry:
        return replace(program, body=[*body, *after])
    return replace(program, body=body, fixed_input=replace(entry, after=after))


def is_screened(graph: Graph, precision: Precision) -> bool:
    is_fixed = any(form is not Form.FLOAT for form in precision.forms.values())
    return is_fixed and graph.input.dtype == "float32"


def nan_search(builder: ProgramBuilder, has_nan: Place) -> Step:
    call = _FIND_NAN(builder.graph.input.size, builder.input, has_nan)
    return Step("screen_input", (), (call,), about="Looks for NaN")


def clearing_steps(builder: ProgramBuilder) -> list[Step]:
    calls = tuple(
        _clearing(builder.graph, builder.input) if builder.precision.clears_unread else ()
    )
    return [Step("clear", (), calls, about="Clears what nothing reads")] * bool(calls)


def _fixed_input(builder: ProgramBuilder) -> FixedInput | None:
    """Has the model start from mantissas in the place of its floats, if the pipeline gives them."""
    tensor, precision = builder.graph.input, builder.precision
    if (exponent := precision.input_exponent) is None:
        return None
    shared, gains = builder.allocate("int32", 1, "exponent"), precision.input_gains
    block = fixed.Block(Place(builder.input.memory, "int32"), fixed.Fixed(shared))
    call = fixed.from_float(builder, tensor, fixed.Fit(gains=gains, keep_zeros=True), None, block)
    builder.bind(tensor, block.value)
    step = Step("to_fixed", (), (call,), about=f"{fixed.TO_FIXED}, and looks for NaN")
    return FixedInput(block.mantissas, shared, tuple((exponent - gains).tolist()), exponent, [step])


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
