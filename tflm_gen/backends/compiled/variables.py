"""Resource variables: regions that keep their values from one invoke to the next."""

from tflm_gen.backends.compiled.copying import copy_run
from tflm_gen.backends.compiled.lowering import Lowering, Unsupported
from tflm_gen.backends.compiled.program import Place, Region
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.operators.control import variable_name

_NO_STREAMING = "export the model without streaming"


def _lower_set_up(builder: ProgramBuilder, op: Operator) -> None:
    with builder.starting():
        builder.lower(op.subgraphs["init"].operators)


def _lower_handle(builder: ProgramBuilder, op: Operator) -> None:
    """Allocates a resource variable, with the size of its first value."""
    region = builder.variables.setdefault(variable_name(op), Region(0, "variable", persists=True))
    builder.bind(op.output, Value(Place(region, "uint8")))


def _variable(builder: ProgramBuilder, op: Operator, value: Tensor) -> Place:
    region = builder.value(op.input()).place.memory
    assert isinstance(region, Region)
    if builder.is_starting and op.kind == "ASSIGN_VARIABLE":
        region.size = region.size or value.nbytes
    if region.size != value.nbytes:
        raise Unsupported("its variable has no first value of this size", _NO_STREAMING)
    return Place(region, value.dtype)


def _lower_read(builder: ProgramBuilder, op: Operator) -> None:
    """Copies a variable, which may be assigned while its old value is still needed."""
    call = copy_run(_variable(builder, op, op.output), builder.write(op.output), op.output.size)
    builder.step("read_variable", [op], call)


def _lower_assignment(builder: ProgramBuilder, op: Operator) -> None:
    value = op.input("value")
    call = copy_run(builder.read(value), _variable(builder, op, value), value.size)
    about = "Gives a variable its first value" if builder.is_starting else "Assigns a variable"
    builder.step("assign_variable", [], call, about=about)


LOWERINGS = (
    Lowering(("CALL_ONCE",), (), "Runs in `init`.", _lower_set_up),
    Lowering(("VAR_HANDLE",), (), "The variable keeps its place in the arena.", _lower_handle),
    Lowering(("READ_VARIABLE",), (), "A copy.", _lower_read),
    Lowering(("ASSIGN_VARIABLE",), (), "A copy.", _lower_assignment),
)
