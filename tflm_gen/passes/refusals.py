"""Models that no engine can run, each with the change that cures it."""

from collections import defaultdict
from collections.abc import Iterator

from tflm_gen.errors import EXPORT_AGAIN, FULL_INT8, Problem
from tflm_gen.ir.definition import DEFINITIONS
from tflm_gen.ir.graph import Graph, Operator

_EDGE_TYPES = ("float32", "int8", "uint8", "int16", "int32")
_INNER_TYPES = (*_EDGE_TYPES, "bool", "int64", "uint32", "float16", "resource")


def refusals(graph: Graph) -> list[Problem]:
    # Flex operators bring types of their own, which go away with the same cure.
    return [*_edges(graph), *(list(_operators(graph)) or _types(graph))]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _edges(graph: Graph) -> Iterator[Problem]:
    for word, tensors in (("input", graph.inputs), ("output", graph.outputs)):
        if len(tensors) != 1:
            names = f" ({_listed([tensor.name for tensor in tensors])})" if tensors else ""
            cure = f"export it with one {word}, joining several with a Concatenate layer"
            yield Problem(f"the model has {len(tensors)} {word}s{names}", cure)
        elif tensors[0].dtype not in _EDGE_TYPES:
            cure = f"make it one of {', '.join(_EDGE_TYPES)}"
            if tensors[0].dtype == "int64" and word == "output":
                cure = "end the model at its scores and not with an argmax"
            yield Problem(f"the model's {word} has the type {tensors[0].dtype}", cure)
        elif not tensors[0].size and word == "input":
            yield Problem("the model's input is empty", EXPORT_AGAIN)
    if len(graph.inputs) == 1 and any(graph.input.open_axes):
        extents = enumerate(graph.input.shape)
        shape = tuple(None if axis in graph.input.open_axes else n for axis, n in extents)
        cause = f"the input has the shape {shape}, in which more than the batch is left open"
        yield Problem(cause, "give the Input layer a fixed size and convert the model again")


def _operators(graph: Graph) -> Iterator[Problem]:
    layers: dict[tuple[str, str], list[Operator]] = defaultdict(list)
    for op in graph.all_operators():
        if op.kind not in DEFINITIONS:
            layers[_family(op)].append(op)
    for (family, cure), ops in layers.items():
        kinds = _listed(sorted({op.options.get("custom_code", op.kind) for op in ops}))
        yield Problem(f"{family}: {kinds} in {_listed([op.short_name for op in ops])}", cure)


def _family(op: Operator) -> tuple[str, str]:
    code = op.options.get("custom_code", "")
    if code.startswith("FlexTensorList"):
        return (
            "a recurrent layer was exported with an open batch size, and so with Flex operators",
            "set a fixed batch size of 1 with keras.Input(shape, batch_size=1) and convert "
            "without SELECT_TF_OPS, or use `tflm-gen convert`",
        )
    if code.startswith("Flex"):
        return (
            "Flex operators need all of TensorFlow, which no microcontroller has",
            "replace these layers until the model converts without SELECT_TF_OPS",
        )
    if op.kind == "CUSTOM":
        return (
            "custom operators have no meaning outside the program that defines them",
            "export the model without them, before any compiler for an accelerator has run",
        )
    if op.kind == "SVDF":
        return (
            "streaming layers that keep their state in variable tensors are not supported",
            "export the model without streaming, or keep its state in resource variables",
        )
    if op.kind in ("LSTM", "RNN") or "SEQUENCE" in op.kind:
        return (
            "no engine has these fused recurrent operators",
            "convert the Keras model with `tflm-gen convert`, which exports them as loops",
        )
    return (
        "no engine has these operators",
        "build the layers from others, or end the model before them and do that step in C",
    )


def _types(graph: Graph) -> list[Problem]:
    found = {tensor.dtype for tensor in graph.all_tensors()}
    unknown = ", ".join(sorted(found.difference(_INNER_TYPES)))
    return [Problem(f"the model holds tensors of the type {unknown}", FULL_INT8)] if unknown else []
