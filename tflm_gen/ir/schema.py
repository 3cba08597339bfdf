"""The names behind the numbers of the .tflite schema, and each operator's table of options."""

import re
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

IDENTIFIER = b"TFL3"
VERSION = 3
SUBGRAPH_SUFFIX = "_subgraph_index"


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


KINDS = _names(schema.BuiltinOperator)
TYPES = {number: name.lower() for number, name in _names(schema.TensorType).items()}

_ENUMERATIONS = {
    "padding": schema.Padding,
    "fused_activation_function": schema.ActivationFunctionType,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
    "mode": schema.MirrorPadMode,
    **dict.fromkeys(
        ("in_data_type", "out_data_type", "out_type", "output_type", "quantized_bias_type"),
        schema.TensorType,
    ),
}

_TABLES_BY_LOWER_NAME = {
    name.lower(): name for name in vars(schema.BuiltinOptions) if name.endswith("Options")
}

_IRREGULAR_TABLES = {
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2DOptions"),
    **dict.fromkeys(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ALL", "REDUCE_ANY"),
        "ReducerOptions",
    ),
}


@cache
def _table_name(kind: str) -> str | None:
    regular = _TABLES_BY_LOWER_NAME.get(f"{kind.replace('_', '').lower()}options")
    return _IRREGULAR_TABLES.get(kind, regular)


@cache
def _fields(table_name: str) -> dict[str, str]:
    """Each field's name in schema.fbs, and its name in the generated Python class."""
    attributes = vars(getattr(schema, f"{table_name}T")())
    return {re.sub("(?=[A-Z])", "_", name).lower(): name for name in attributes}


def _decode(key: str, value: Any) -> Any:
    if key in _ENUMERATIONS:
        return _names(_ENUMERATIONS[key])[value]
    if isinstance(value, np.ndarray):
        return tuple(value.tolist())
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_options(kind: str, operator: Any = None) -> dict[str, Any]:
    """Every option of a stored operator. What it leaves out has the schema's default."""
    if (name := _table_name(kind)) is None:
        return {}
    number = getattr(schema.BuiltinOptions, name)
    table = None
    if operator is not None and operator.BuiltinOptionsType() == number:
        table = schema.BuiltinOptionsCreator(number, operator.BuiltinOptions())
    table = table or getattr(schema, f"{name}T")()
    return {key: _decode(key, getattr(table, field)) for key, field in _fields(name).items()}


def options(kind: str, **given: Any) -> dict[str, Any]:
    """The full options of a new operator."""
    return read_options(kind) | given


def write_options(kind: str, values: dict[str, Any]) -> tuple[int, Any]:
    """The union's type and table. A table with nothing to say is left out."""
    name = _table_name(kind)
    if name is None or all(value is None for value in options(kind, **values).values()):
        return schema.BuiltinOptions.NONE, None
    encoded = {
        _fields(name)[key]: getattr(_ENUMERATIONS[key], value) if key in _ENUMERATIONS else value
        for key, value in values.items()
    }
    return getattr(schema.BuiltinOptions, name), getattr(schema, f"{name}T")(**encoded)
