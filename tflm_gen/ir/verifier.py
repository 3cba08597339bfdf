"""The verifier: what must hold of a graph after each pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from tflm_gen.errors import EXPORT_AGAIN, InputError, Problem
from tflm_gen.ir.definition import require
from tflm_gen.ir.evaluate import ShapeDependsOnData, check_operands, output_shapes
from tflm_gen.ir.graph import Graph, Operator, Shape, Tensor
from tflm_gen.ir.operators.control import variable_name
from tflm_gen.ir.operators.matrices import LSTM


@contextmanager
def blaming(op: Operator) -> Iterator[None]:
    """Turns the ValueError of an invalid operator into an InputError that names its layer."""
    try:
        yield
    except ShapeDependsOnData as error:
        cause = f"the shape that {op} gives depends on the input's values"
        cure = "the chip needs fixed sizes, so mask values in place of selecting them"
        raise InputError(Problem(cause, cure)) from error
    except ValueError as error:
        raise InputError(Problem(f"{op} is not valid: {error}", EXPORT_AGAIN)) from error


def verify_wiring(graph: Graph) -> None:
    """Checks operands' counts and types, and that each is written once before it is read."""
    for part in graph.graphs():
        written = set(part.inputs)
        if len(written) != len(part.inputs) or any(map(_has_value, written)):
            raise InputError(Problem("an input is a constant or is named twice", EXPORT_AGAIN))
        for op in part.operators:
            with blaming(op):
                _check_wiring(op, written)
        if not all(tensor in written or tensor.data is not None for tensor in part.outputs):
            raise InputError(Problem("no layer writes an output", EXPORT_AGAIN))


def _has_value(tensor: Tensor) -> bool:
    return tensor.data is not None or tensor.is_variable


def _check_wiring(op: Operator, written: set[Tensor]) -> None:
    check_operands(op)
    for tensor in filter(None, op.inputs):
        is_known = tensor in written or _has_value(tensor)
        require(is_known, f"it reads {tensor.name!r}, which has no value yet")
        require(not tensor.is_variable or op.kind == LSTM, "it reads another layer's state")
    for tensor in op.outputs:
        require(tensor not in written and not _has_value(tensor), "its output has a value already")
        written.add(tensor)


def verify(graph: Graph) -> None:
    """Checks the wiring, the shapes and the resource variables. Raises InputError."""
    verify_wiring(graph)
    for op in graph.all_operators():
        with blaming(op):
            require(output_shapes(op) == [t.shape for t in op.outputs], "its shape is stale")
            is_empty = any(tensor.size == 0 for tensor in op.outputs)
            require(not is_empty, "its output is empty")
    _verify_variables(graph)
    if graph.output.data is not None or not graph.operators:
        raise InputError(Problem("the model computes nothing from its input", EXPORT_AGAIN))


def _verify_variables(graph: Graph) -> None:
    """Checks that each resource variable keeps one size, since kernels copy it unchecked."""
    forms: dict[tuple[str, str], tuple[str, Shape]] = {}
    for part in graph.graphs():
        names = {op.output: variable_name(op) for op in part.operators if op.kind == "VAR_HANDLE"}
        for op in part.operators:
            if op.kind in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
                value = op.output if op.outputs else op.input("value")
                form = value.dtype, value.shape
                with blaming(op):
                    require(op.input() in names, "its variable is handed in from elsewhere")
                    fits = forms.setdefault(names[op.input()], form) == form
                    require(fits, "its variable changes shape")
