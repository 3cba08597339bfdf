"""The order of a model's labels, kept in its metadata so that a spec cannot contradict it."""

import json
from collections.abc import Iterable

from ai_edge_litert import schema_py_generated as schema

from tflm_gen.errors import bad_file
from tflm_gen.frontend.writer import AlignedBuffer, pack
from tflm_gen.ir.graph import Model

METADATA_NAME = "tflm_gen_labels"
"""Its value is a JSON list of strings."""


def stored_labels(model: Model) -> list[str] | None:
    if METADATA_NAME not in model.metadata:
        return None
    try:
        labels = json.loads(model.metadata[METADATA_NAME])
    except (ValueError, RecursionError):
        labels = None
    if isinstance(labels, list) and all(isinstance(label, str) for label in labels):
        return labels
    cause = "the labels stored in the model are damaged"
    raise bad_file(model.path, cause, "run `tflm-gen convert` again")


def with_labels(content: bytes, labels: Iterable[str]) -> bytes:
    """A converter's output with the labels added, and all else as it was."""
    model = schema.ModelT.InitFromPackedBuf(content)
    others = [entry for entry in model.metadata or [] if entry.name != METADATA_NAME.encode()]
    model.metadata = [*others, schema.MetadataT(METADATA_NAME, len(model.buffers))]
    stored = [b"" if buffer.data is None else bytes(buffer.data) for buffer in model.buffers]
    model.buffers = [AlignedBuffer(data) for data in (*stored, json.dumps(list(labels)).encode())]
    return pack(model)
