"""Finds the layers that no kernel of esp-tflite-micro runs correctly."""

from collections import defaultdict

from tflm_gen.backends.tflm import constraints
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.errors import REPLACE_LAYER, Problem
from tflm_gen.ir.graph import Graph, Operator
from tflm_gen.ir.operators.matrices import LSTM

_UNIVERSAL_RULES = (constraints.rank(6), constraints.not_empty)

_REPLACEMENTS = {
    "GELU": "use `activation='swish'` or 'relu'",
    "POW": "write it as `keras.ops.exp(y * keras.ops.log(x))`",
    "REDUCE_PROD": "multiply the slices with a Multiply layer",
    "SIGN": "use `keras.ops.where` with a comparison",
}


def kernel_problems(graph: Graph) -> list[Problem]:
    """One problem for each fault, naming every layer that has it."""
    layers: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for op in graph.all_operators():
        if fault := _fault(op):
            layers[fault][repr(op.short_name)] = None
    return [
        Problem(f"{cause} ({'layers' if len(names) > 1 else 'layer'} {', '.join(names)})", cure)
        for (cause, cure), names in layers.items()
    ]


def _fault(op: Operator) -> tuple[str, str] | None:
    """The cause and cure of the first reason that the kernel cannot run this operator."""
    if not (kernel := KERNELS.get(op.kind)):
        cure = _REPLACEMENTS.get(op.kind, REPLACE_LAYER)
        return f"esp-tflite-micro has no kernel for {op.options.get('custom_code', op.kind)}", cure
    if not kernel.takes_types(op):
        inputs = ", ".join(dict.fromkeys(tensor.dtype for tensor in op.inputs if tensor))
        outputs = ", ".join(dict.fromkeys(tensor.dtype for tensor in op.outputs))
        return f"esp-tflite-micro cannot run {op.kind} from {inputs} to {outputs}", _type_cure(op)
    for rule in (*_UNIVERSAL_RULES, *kernel.constraints):
        if not rule.holds(op):
            return f"esp-tflite-micro's {op.kind} needs {rule.demand}", rule.cure
    return None


def _type_cure(op: Operator) -> str:
    types = {tensor.dtype for tensor in op.tensors()}
    if op.kind == LSTM:
        return "use a Keras LSTM with no peepholes, projection or layer norm, in float32 or int8"
    if types & {"uint8", "float16", "float64"}:
        return "convert the model to float32 or full int8, as `tflm-gen convert` does"
    if any(tensor.quantization for tensor in op.tensors()):
        return "convert the model to float32, by leaving `converter.optimizations` unset"
    if "int64" in types:
        return "use int32 in place of int64, or do this step outside the model"
    return "compute this step in float32"
