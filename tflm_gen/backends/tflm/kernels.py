"""Every builtin operator of the pinned esp-tflite-micro, with what its kernel really accepts.

Its custom operators, for audio and object detection, are left out: the reference cannot run them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm import constraints, needs
from tflm_gen.backends.tflm.constraints import Constraint, constant, fixed_output, rank
from tflm_gen.backends.tflm.needs import Needs
from tflm_gen.ir.graph import Operator

LIBRARIES = {"espressif/esp-tflite-micro": "1.3.8", "espressif/esp-nn": "1.2.3"}
"""Sizes, limits and faults in this folder are those of exactly these versions."""

_COMPANIONS = {
    "float32": {"W": "float32", "B": "float32", "C": "float32"},
    "int8": {"W": "int8", "B": "int32", "C": "int16"},
    "int16": {"W": "int8", "B": "int64", "C": "int16"},
}
"""For each type of values, that of weights, biases and cell state."""


@dataclass(frozen=True)
class Builtin:
    method: str
    """The method of MicroMutableOpResolver that registers it."""
    types: str
    """What T may stand for in the signature."""
    signature: str = "T -> T"
    """The types of inputs and outputs, with `;` between alternatives. A word may offer a choice
    with `|`, and end in a count: `?`, `+`, `*` or `{n}`. An input left out reads `none`."""
    options_bytes: int = 0
    state_bytes: int = 0
    """Arena bytes for the kernel's own state, as `options_bytes` are for its parsed options."""
    constraints: tuple[Constraint, ...] = ()
    needs: Callable[[Operator, Target], Needs] = needs.nothing
    in_place: bool = False
    """Each output element may take the place of the input element that it comes from."""

    def takes_types(self, op: Operator) -> bool:
        inputs = [tensor.dtype if tensor else "none" for tensor in op.inputs]
        words = [*inputs, "->", *(tensor.dtype for tensor in op.outputs)]
        return bool(self._pattern.fullmatch("".join(f"{word} " for word in words)))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        words = re.sub(r"([\w|]+|->)([^ ;]*) ?", r"(?:(?:\1) )\2", self.signature)
        pattern = words.replace("; ", "|").replace("any", r"\w+")
        meanings = ({"T": dtype, **_COMPANIONS.get(dtype, {})} for dtype in self.types.split())
        return re.compile("|".join(pattern.translate(str.maketrans(m)) for m in meanings))


FLOAT = "float32"
INT8 = "float32 int8"
INT16 = "float32 int8 int16"
INT32 = "float32 int8 int16 int32"
INT64 = "float32 int8 int16 int32 int64"
ALL = "float32 int8 uint8 int16 int32 int64 bool"

BINARY = "T T -> T"
INDEXED = "T int32 -> T"
QUANTIZE = (
    "float32|int32 -> int8|int16; int8 -> int8|uint8|int16|int32; uint8 -> int8; "
    "int16 -> int8|int16|int32"
)

_SCALED = (constraints.quantized, constraints.one_scale)
_FRACTION = (*_SCALED, constraints.unit_range)
_WEIGHTED = (constraints.plain_activation, constraints.quantized, constraints.symmetric_weights)
_SUMMED = (constraints.plain_activation, *_SCALED, constraints.sum_in_range)


def _unary(method: str, types: str = FLOAT, state: int = 0, *demands: Constraint) -> Builtin:
    return Builtin(method, types, state_bytes=state, constraints=demands, in_place=True)


def _binary(method: str, types: str, options: int, state: int, *demands: Constraint) -> Builtin:
    return Builtin(method, types, BINARY, options, state, demands, in_place=True)


def _comparison(method: str, more_types: str = "") -> Builtin:
    types = f"{INT8} int32 int64 {more_types}".strip()
    return Builtin(method, types, "T T -> bool", 0, 32, (rank(4), constraints.small_scales))


def _convolution(method: str, signature: str) -> Builtin:
    demands = (constraints.images, *_WEIGHTED, constraints.short_dimensions)
    return Builtin(method, INT16, signature, 28, 60, demands, needs.convolution)


def _pool(method: str) -> Builtin:
    demands = (
        constraints.plain_activation,
        constraints.near_quantization,
        constraints.short_dimensions,
    )
    return Builtin(method, INT16, "T -> T", 40, 32, demands)


def _reduction(method: str, types: str, *demands: Constraint) -> Builtin:
    return Builtin(method, types, INDEXED, 1, 44, demands, needs.reduction)


def _pad(method: str, signature: str, *demands: Constraint) -> Builtin:
    return Builtin(method, INT32, signature, 0, 56, (rank(5), constant("padding", 1), *demands))


# fmt: off
KERNELS = {
    "ABS": _unary("AddAbs", INT16, 28, *_SCALED),
    "ADD": _binary("AddAdd", INT32, 8, 60, *_SUMMED, constraints.no_integer_activation),
    "ADD_N": Builtin("AddAddN", INT8, "T T+ -> T", 0, 0,
        (constraints.same_inputs, constraints.sum_in_range),
        needs.add_many),
    "ARG_MAX": Builtin("AddArgMax", INT8, "T int32 -> int32", 4),
    "ARG_MIN": Builtin("AddArgMin", INT8, "T int32 -> int32", 4),
    "ASSIGN_VARIABLE": Builtin("AddAssignVariable", ALL, "resource T ->"),
    "AVERAGE_POOL_2D": _pool("AddAveragePool2D"),
    "BATCH_MATMUL": Builtin("AddBatchMatMul", INT16, BINARY, 3, 16, (rank(5), *_SCALED),
        needs.matrix_product),
    "BATCH_TO_SPACE_ND": Builtin("AddBatchToSpaceNd", INT8, "T int32{2} -> T",
        constraints=(rank(4),)),
    "BROADCAST_ARGS": Builtin("AddBroadcastArgs", "int32 int64", BINARY),
    "BROADCAST_TO": Builtin("AddBroadcastTo", ALL, "T int32|int64 -> T",
        constraints=(rank(5), constant("shape", 1))),
    "CALL_ONCE": Builtin("AddCallOnce", ALL, "->", 4, 8),
    "CAST": Builtin("AddCast", f"{INT32} uint32", "float32|int8|int16|int32|uint32|bool -> T", 8),
    "CEIL": _unary("AddCeil"),
    "CONCATENATION": Builtin("AddConcatenation", f"{INT64} bool", "T{1,10} -> T", 8, 24,
        (constraints.no_activation, constraints.same_quantization), needs.second_look),
    "CONV_2D": _convolution("AddConv2D", "T W B -> T; int16 int8 int32 -> int16"),
    "COS": _unary("AddCos"),
    "CUMSUM": Builtin("AddCumSum", INT8, INDEXED, 2, 0,
        (constraints.sum_in_range,), needs.cumulative_sum),
    "DEPTH_TO_SPACE": Builtin("AddDepthToSpace", INT8, options_bytes=4, needs=needs.output_shape),
    "DEPTHWISE_CONV_2D": _convolution("AddDepthwiseConv2D", "T W B -> T"),
    "DEQUANTIZE": Builtin("AddDequantize", "int8 uint8 int16", "T -> float32", 0, 32,
        (constraints.one_scale,)),
    "DIV": _binary("AddDiv", f"{INT8} int32", 4, 28, rank(5), constraints.plain_activation,
        *_SCALED),
    "DYNAMIC_UPDATE_SLICE": Builtin("AddDynamicUpdateSlice", INT32, "T T int32|int64 -> T"),
    "ELU": _unary("AddElu", INT8, 256, *_SCALED),
    "EMBEDDING_LOOKUP": Builtin("AddEmbeddingLookup", INT8, "int32 T -> T", needs=needs.embedding),
    "EQUAL": _comparison("AddEqual", "bool"),
    "EXP": _unary("AddExp"),
    "EXPAND_DIMS": Builtin("AddExpandDims", INT16, INDEXED, constraints=(constant("axis", 1),)),
    "FILL": Builtin("AddFill", f"{INT8} int32", "int32|int64 T -> T",
        constraints=(constant("shape", 0), constraints.scalar_value)),
    "FLOOR": _unary("AddFloor"),
    "FLOOR_DIV": _binary("AddFloorDiv", FLOAT, 0, 0, rank(4)),
    "FLOOR_MOD": _binary("AddFloorMod", FLOAT, 0, 0, rank(4)),
    "FULLY_CONNECTED": Builtin("AddFullyConnected", INT16, "T W B|none? -> T", 16, 48,
        (*_WEIGHTED, constraints.plain_weights, constraints.bias_scale,
        constraints.short_dimensions), needs.dense),
    "GATHER": Builtin("AddGather", INT8, INDEXED, 8, needs=needs.output_shape),
    "GATHER_ND": Builtin("AddGatherNd", INT8, INDEXED,
        constraints=(rank(5),), needs=needs.output_shape),
    "GREATER": _comparison("AddGreater"),
    "GREATER_EQUAL": _comparison("AddGreaterEqual"),
    "HARD_SWISH": _unary("AddHardSwish", INT8, 20, *_SCALED, constraints.swish_in_range),
    "IF": Builtin("AddIf", ALL, "bool any* -> any*", 8, 8, (constraints.matching_branches,)),
    "L2_NORMALIZATION": Builtin("AddL2Normalization", INT8, "T -> T", 4, 4,
        (rank(4), constraints.no_activation, fixed_output(1 / 128, 0))),
    "L2_POOL_2D": Builtin("AddL2Pool2D", FLOAT, "T -> T", 40, 0, (constraints.plain_activation,),
        needs.output_shape),
    "LEAKY_RELU": Builtin("AddLeakyRelu", INT16, "T -> T", 4, 24, _SCALED, in_place=True),
    "LESS": _comparison("AddLess"),
    "LESS_EQUAL": _comparison("AddLessEqual"),
    "LOG": _unary("AddLog"),
    "LOG_SOFTMAX": Builtin("AddLogSoftmax", INT8, constraints=(fixed_output(1 / 16, 127),),
        needs=needs.log_softmax),
    "LOGICAL_AND": _binary("AddLogicalAnd", "bool", 0, 0, rank(4)),
    "LOGICAL_NOT": _unary("AddLogicalNot", "bool"),
    "LOGICAL_OR": _binary("AddLogicalOr", "bool", 0, 0, rank(4)),
    "LOGISTIC": _unary("AddLogistic", INT16, 16, *_FRACTION, fixed_output(1 / 256, -128)),
    "MAX_POOL_2D": _pool("AddMaxPool2D"),
    "MAXIMUM": _binary("AddMaximum", INT64, 0, 0, rank(5)),
    "MEAN": _reduction("AddMean", INT16, *_SCALED),
    "MINIMUM": _binary("AddMinimum", INT64, 0, 0, rank(5)),
    "MIRROR_PAD": Builtin("AddMirrorPad", INT8, "T int32|int64 -> T", 4, 20,
        needs=needs.mirror_pad),
    "MUL": _binary("AddMul", INT32, 4, 36, constraints.plain_activation, *_SCALED),
    "NEG": _unary("AddNeg"),
    "NOT_EQUAL": _comparison("AddNotEqual", "bool"),
    "PACK": Builtin("AddPack", INT64, "T+ -> T", 8),
    "PAD": _pad("AddPad", INDEXED),
    "PADV2": _pad("AddPadV2", "T int32 T -> T", constraints.same_quantization),
    "PRELU": Builtin("AddPrelu", INT16, "T W -> T", 0, 28, (rank(4), *_SCALED)),
    "QUANTIZE": Builtin("AddQuantize", "float32 int8 uint8 int16 int32", QUANTIZE, 0, 32,
        (constraints.one_scale,)),
    "READ_VARIABLE": Builtin("AddReadVariable", ALL, "resource -> T"),
    "REDUCE_ALL": _reduction("AddReduceAll", "bool"),
    "REDUCE_MAX": _reduction("AddReduceMax", INT8, constraints.same_quantization),
    "REDUCE_MIN": _reduction("AddReduceMin", INT8, constraints.same_quantization),
    "RELU": _unary("AddRelu", INT16, 28, *_SCALED),
    "RELU6": _unary("AddRelu6", INT16, 8, *_SCALED),
    "RESHAPE": Builtin("AddReshape", ALL, "T int32? -> T", 36),
    "RESIZE_BILINEAR": Builtin("AddResizeBilinear", INT8, INDEXED, 2, 0,
        (constant("size", 1), constraints.one_alignment)),
    "RESIZE_NEAREST_NEIGHBOR": Builtin("AddResizeNearestNeighbor", INT16, INDEXED, 2, 0,
        (constant("size", 1),)),
    "REVERSE_V2": Builtin("AddReverseV2", ALL, INDEXED,
        constraints=(constant("axes", 1), constraints.neighbouring_axes)),
    "ROUND": _unary("AddRound"),
    "RSQRT": _unary("AddRsqrt", INT8, 28, *_SCALED),
    "SELECT_V2": Builtin("AddSelectV2", INT16, "bool T T -> T", 0, 1, (rank(5),)),
    "SHAPE": Builtin("AddShape", ALL, "T -> int32", 4),
    "SIN": _unary("AddSin"),
    "SLICE": Builtin("AddSlice", f"{INT32} bool", "T int32|int64{2} -> T", constraints=(rank(5),)),
    "SOFTMAX": Builtin("AddSoftmax", INT16, "T -> T; int8 -> int16", 4, 64,
        (*_FRACTION, fixed_output(1 / 256, -128)), needs.softmax, in_place=True),
    "SPACE_TO_BATCH_ND": Builtin("AddSpaceToBatchNd", INT8, "T int32{2} -> T", 0, 4,
        (rank(4), constant("padding", 2))),
    "SPACE_TO_DEPTH": Builtin("AddSpaceToDepth", INT8, options_bytes=4, needs=needs.output_shape),
    "SPLIT": Builtin("AddSplit", INT32, "int32 T -> T+", 4, 0, (constant("axis", 0),)),
    "SPLIT_V": Builtin("AddSplitV", INT32, "T int32|int64 int32 -> T+", 4, 0,
        (constant("axis", 2),)),
    "SQRT": _unary("AddSqrt"),
    "SQUARE": _unary("AddSquare"),
    "SQUARED_DIFFERENCE": _binary("AddSquaredDifference", INT32, 0, 112, rank(4), *_SCALED),
    "SQUEEZE": Builtin("AddSqueeze", ALL, options_bytes=36),
    "STRIDED_SLICE": Builtin("AddStridedSlice", f"{INT32} bool", "T int32{3} -> T", 24, 84,
        (rank(4), constant("bounds", 1, 2, 3), constraints.plain_slice)),
    "SUB": _binary("AddSub", INT32, 8, 52, rank(5), *_SUMMED),
    "SUM": _reduction("AddSum", INT16, *_SCALED),
    "SVDF": Builtin("AddSvdf", INT8, "T W W|C B W|C -> T", 12, 36,
        (constraints.one_scale,), needs.svdf),
    "TANH": Builtin("AddTanh", INT16, "T -> T", 0, 16, (*_FRACTION, fixed_output(1 / 128, 0)),
        needs.second_look, in_place=True),
    "TRANSPOSE": Builtin("AddTranspose", INT16, INDEXED,
        constraints=(rank(5), constant("order", 1))),
    "TRANSPOSE_CONV": Builtin("AddTransposeConv", INT16, "int32 W T B|none? -> T", 20, 72,
        _WEIGHTED,
        needs.transposed_convolution),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Builtin("AddUnidirectionalSequenceLSTM", INT16,
        "T W{8} none{3} B{4} none{2} T C none{4} -> T", 16, 688, (constraints.plain_lstm, *_SCALED),
        needs.lstm),
    "UNPACK": Builtin("AddUnpack", INT32, "T -> T+", 8),
    "VAR_HANDLE": Builtin("AddVarHandle", ALL, "-> resource", 8, 4),
    "WHILE": Builtin("AddWhile", ALL, "any* -> any*", 8, 8, (constraints.steady_shapes,)),
    "ZEROS_LIKE": Builtin("AddZerosLike", f"{INT8} int32 int64"),
}
# fmt: on
