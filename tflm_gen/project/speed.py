"""The cost model: about how many instructions a model takes on a chip.

Its rates are fitted to the benchmarks' counts. `python -m benchmarks.estimates` shows
how far the estimates lie from those.
"""

from typing import NamedTuple

from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.esp_nn import SIMD_KERNELS
from tflm_gen.ir.costs import macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator
from tflm_gen.ir.operators.control import trip_count
from tflm_gen.ir.operators.matrices import LSTM


class _Rates(NamedTuple):
    """RISC-V instructions for each unit of an operator's work."""

    convolution_mac: float
    depthwise_mac: float
    dense_mac: float
    layer_output: float
    elementwise: float
    reduced: float
    transcendental: float
    copied: float
    call: float


_RATES = {
    ("compiled", "int8"): _Rates(1.8, 2.6, 2.0, 17, 4.9, 2.7, 44, 2.8, 37),
    ("compiled", "MAC16"): _Rates(0.9, 2.6, 2.0, 17, 4.9, 2.7, 44, 2.8, 37),
    ("compiled", "SIMD"): _Rates(0.075, 0.4, 0.1, 10.5, 1.0, 0.35, 44, 2.8, 37),
    ("compiled", "no FPU"): _Rates(2.0, 2.6, 3.4, 19, 2.5, 13, 36, 1.5, 57),
    ("compiled", "FPU"): _Rates(1.3, 1.4, 1.9, 4.8, 1.7, 3.5, 31, 1.9, 14),
    ("tflm", "int8"): _Rates(8.2, 7.8, 9.1, 46, 100, 95, 330, 4.1, 610),
    ("tflm", "SIMD"): _Rates(0.6, 0.7, 4.0, 21, 25, 95, 430, 4.1, 610),
    ("tflm", "no FPU"): _Rates(100, 100, 77, 84, 63, 110, 1600, 5, 530),
    ("tflm", "FPU"): _Rates(18, 25, 6, 22, 22, 80, 100, 5, 720),
}
_VECTOR_KERNELS = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D", "AVERAGE_POOL_2D"),
    *("MEAN", "SUM", "REDUCE_MAX", "ADD", "SUB"),
)


def model_instructions(graph: Graph, engine: str, target: Target) -> int:
    return sum(layer_instructions(op, engine, target) for op in graph.operators)


def layer_instructions(op: Operator, engine: str, target: Target) -> int:
    if op.subgraphs:
        parts = [model_instructions(graph, engine, target) for graph in op.subgraphs.values()]
        return {"WHILE": trip_count(op) * sum(parts), "IF": max(parts)}.get(op.kind, 0)
    arithmetic = _arithmetic(op, engine, target)
    is_soft = (engine, arithmetic) == ("tflm", "no FPU")
    rates = _RATES[engine, arithmetic]
    factor = target.instruction_factor * (target.soft_float_factor if is_soft else 1)
    return round(factor * (rates.call + _work(op, rates)))


def _arithmetic(op: Operator, engine: str, target: Target) -> str:
    types = {tensor.dtype for tensor in op.tensors()}
    if "float32" in types:
        return "FPU" if target.has_fpu else "no FPU"
    is_broadcast = op.kind in ("ADD", "SUB", "MUL") and op.input(0).shape != op.input(1).shape
    if engine == "compiled":
        is_multiplied = op.options.get("depth_multiplier", 1) > 1
        is_vector = op.kind in _VECTOR_KERNELS and not (is_broadcast or is_multiplied)
        return (
            "SIMD" if target.has_vectors and is_vector else "MAC16" if target.has_mac16 else "int8"
        )
    is_dilated = max(op.options.get(f"dilation_{side}_factor", 1) for side in "hw") > 1
    if is_dilated or (macs(op) and op.output.dtype == "int16"):
        return "FPU"  # ESP-NN leaves these to the same plain loops as float's. None was counted.
    return "SIMD" if target.simd and op.kind in SIMD_KERNELS and not is_broadcast else "int8"


def _work(op: Operator, rates: _Rates) -> float:
    outputs = sum(tensor.size for tensor in op.outputs)
    if op.kind == LSTM:  # Two products for each of four gates, and five activations.
        each = 8 * rates.layer_output + 5 * rates.transcendental
        return macs(op) * rates.dense_mac + outputs * each
    if macs(op):
        windowed = rates.depthwise_mac if op.kind == "DEPTHWISE_CONV_2D" else rates.convolution_mac
        each = windowed if "CONV" in op.kind else rates.dense_mac
        return macs(op) * each + outputs * rates.layer_output
    if op.has(Trait.TRANSCENDENTAL):
        return outputs * rates.transcendental
    if op.has(Trait.REDUCTION):
        return op.input().size * rates.reduced
    if op.has(Trait.MOVES_DATA) or not op.definition.compute:
        copied = op.input("update").size if op.kind == "DYNAMIC_UPDATE_SLICE" else outputs
        return copied * rates.copied
    taps: int = op.options.get("filter_height", 1) * op.options.get("filter_width", 1)
    return outputs * taps * rates.elementwise
