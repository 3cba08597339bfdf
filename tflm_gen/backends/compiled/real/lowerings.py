"""Every float operator of the compiled engine."""

from tflm_gen.backends.compiled.lowering import Lowering
from tflm_gen.backends.compiled.real import loops, matrices, pools
from tflm_gen.backends.compiled.real.elementwise import lower_elementwise
from tflm_gen.backends.compiled.real.functions import FUNCTIONS, is_elementwise
from tflm_gen.backends.compiled.real.layer_norm import lower_standardize
from tflm_gen.backends.compiled.real.linear import lower_linear
from tflm_gen.backends.compiled.real.weights import ROLES
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.reductions import STANDARDIZE

_FLOAT = ("float32",)


def _has_computed_indices(op: Operator) -> bool:
    return op.input(len(op.inputs) - 1).data is None


LOWERINGS = (
    Lowering(
        tuple(ROLES),
        _FLOAT,
        "Register tiles, with ReLU and max pooling folded in. Fixed point without an FPU.",
        lower_linear,
    ),
    Lowering(
        tuple(pools.KINDS),
        _FLOAT,
        "Any window or axes. Fixed point without an FPU, but for REDUCE_PROD.",
        pools.lower_pool,
    ),
    Lowering(
        tuple(kind for kind, function in FUNCTIONS.items() if function.fixed),
        _FLOAT,
        "With broadcasting; neighbours share one loop. Fixed point without an FPU.",
        lower_elementwise,
        is_elementwise,
    ),
    Lowering(
        tuple(kind for kind, function in FUNCTIONS.items() if not function.fixed),
        ("float32", "bool"),
        "With broadcasting; neighbours share one loop. Floating point on every chip.",
        lower_elementwise,
        is_elementwise,
    ),
    Lowering(("SOFTMAX",), _FLOAT, "Integer arithmetic without an FPU.", matrices.lower_softmax),
    Lowering(
        ("BATCH_MATMUL",),
        _FLOAT,
        "Register tiles, with broadcast batches. 64-bit sums without an FPU.",
        matrices.MULTIPLIER.lower,
    ),
    Lowering(
        (STANDARDIZE,), _FLOAT, "A layer norm, in integers without an FPU.", lower_standardize
    ),
    Lowering(("WHILE",), (), "A recurrent layer becomes a C loop.", loops.lower_loop),
    Lowering(
        ("GATHER",),
        (),
        "Free, when a loop reads one row of a sequence.",
        loops.lower_step_input,
        _has_computed_indices,
    ),
    Lowering(
        ("DYNAMIC_UPDATE_SLICE",),
        (),
        "In place, when a loop collects the results of its steps.",
        loops.lower_step_output,
        _has_computed_indices,
    ),
)
