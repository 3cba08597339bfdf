"""Reading and writing .tflite files, and refusing what is not one."""

import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.support.graphs import Net, as_model, gesture_cnn, mlp
from tflm_gen.errors import InputError
from tflm_gen.frontend.labels import METADATA_NAME, stored_labels, with_labels
from tflm_gen.frontend.reader import parse_model, read_model
from tflm_gen.frontend.writer import pack, write_model
from tflm_gen.ir import limits

PATH = Path("model.tflite")


def unpacked(graph=None):
    return schema.ModelT.InitFromPackedBuf(write_model(graph or mlp()))


def refusal(content):
    with pytest.raises(InputError) as caught:
        parse_model(content, PATH)
    (line,) = str(caught.value).splitlines()
    return line


def looping():
    net = Net((1, 5, 3))
    return net.finish(net.recurrent(net.input, "gru", 4, sequences=True))


@pytest.mark.parametrize("graph", [gesture_cnn("int8"), gesture_cnn(), looping()])
def test_a_graph_survives_writing_and_reading(graph):
    again = as_model(graph).graph
    for old, new in zip(graph.all_operators(), again.all_operators(), strict=True):
        assert (old.kind, old.name, old.subgraphs.keys()) == (
            new.kind,
            new.name,
            new.subgraphs.keys(),
        )
        assert old.options.items() <= new.options.items()
    for old, new in zip(graph.tensors(), again.tensors(), strict=True):
        assert (old.dtype, old.shape, old.quantization) == (new.dtype, new.shape, new.quantization)
        np.testing.assert_array_equal(old.data, new.data)
    assert write_model(again) == write_model(graph)


def test_constants_are_aligned_and_names_can_be_stripped():
    graph = gesture_cnn("int8")
    content = write_model(graph, keep_names=False)
    weights = [op.constant(1).tobytes() for op in graph.operators if op.kind == "CONV_2D"]
    assert [content.index(each) % 16 for each in weights] == [0, 0]
    assert b"conv_2d" not in content


def test_labels_are_stored_and_replaced():
    content = write_model(mlp(), {"other": b"kept"})
    assert stored_labels(parse_model(content, PATH)) is None
    model = parse_model(with_labels(with_labels(content, ["a"]), ["é", '"', "*/"]), PATH)
    assert stored_labels(model) == ["é", '"', "*/"]
    assert model.metadata["other"] == b"kept"


@pytest.mark.parametrize("stored", [b"\xff", b"[1]", b"{}", b"[" * 100_000])
def test_damaged_labels_are_refused(stored):
    with pytest.raises(InputError, match="labels stored in the model are damaged"):
        stored_labels(parse_model(write_model(mlp(), {METADATA_NAME: stored}), PATH))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the file is empty; export"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "`git lfs pull`"),
        (b"\x89HDF\r\n\x1a\n", "a Keras .h5 file, not a .tflite model; turn it"),
        (b"PK\x03\x04\x14\0\0\0", "`tflm-gen convert`"),
        (b"\n\n<!DOCTYPE html>", "download the raw file"),
        (b"name: wand\n", "this is not a .tflite model"),
        (b"\xff\xff\xff\x7fTFL3", "truncated or damaged"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, words):
    line = refusal(content)
    assert line.startswith("model.tflite: ")
    assert words in line


def test_paths_that_hold_no_model_are_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    for name, words in (("", "a folder"), ("absent", "no such file"), ("huge", "larger than 64")):
        with pytest.raises(InputError, match=words):
            read_model(tmp_path / name)


def test_every_truncation_is_refused():
    content = write_model(mlp("int8"))
    for length in range(8, len(content) - 16, 13):
        assert "truncated or damaged" in refusal(content[:length])


@pytest.mark.parametrize("shape", [[1 << 30, 1 << 30], [1, -5], [0, 1 << 30], [1] * 9])
def test_absurd_shapes_are_refused(shape):
    model = unpacked()
    model.subgraphs[0].tensors[0].shape = shape
    assert "absurd shape" in refusal(pack(model))


def test_an_absurd_count_is_refused_without_memory_for_it():
    content = bytearray(write_model(mlp()))
    table = schema.Model.GetRootAs(content).Subgraphs(0)._tab
    struct.pack_into("<I", content, table.Vector(table.Offset(4)) - 4, 2**31)
    tracemalloc.start()
    line = refusal(bytes(content))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "more than 12,000 tensors" in line
    assert peak < 1 << 20


def test_a_loop_that_runs_itself_is_refused():
    model = unpacked(looping())
    model.subgraphs[0].operators[1].builtinOptions.bodySubgraphIndex = 0
    assert "nest more than 4 deep" in refusal(pack(model))


def with_weights(data, **fields):
    """The weights that are read from a file in which they are stored like this."""
    model = unpacked(mlp(inputs=4, hidden=(), classes=2))
    tensor = model.subgraphs[0].tensors[1]
    model.buffers[tensor.buffer].data = data.view(np.uint8)
    vars(tensor).update(fields)
    return parse_model(pack(model), PATH).graph.operators[0].input(1)


def test_4_bit_weights_are_unpacked():
    weights = with_weights(np.uint8([0x21, 0x8F, 0x07, 0x9E]), type=schema.TensorType.INT4)
    assert weights.dtype == "int8"
    assert weights.data.tolist() == [[1, 2, -1, -8], [7, 0, -2, -7]]


def dense_level(size):
    return schema.DimensionMetadataT(denseSize=size)


def sparse_level(segments, indices):
    kind = schema.SparseIndexVector.Uint8Vector
    segments, indices = schema.Uint8VectorT(segments), schema.Uint8VectorT(indices)
    return schema.DimensionMetadataT(
        schema.DimensionType.SPARSE_CSR, 0, kind, segments, kind, indices
    )


def test_sparse_weights_are_unpacked():
    levels = [dense_level(2), sparse_level([0, 1, 3], [2, 0, 3])]
    sparsity = schema.SparsityParametersT([0, 1], None, levels)
    weights = with_weights(np.float32([1, 2, 3]), sparsity=sparsity)
    assert weights.data.tolist() == [[0, 0, 1, 0], [2, 0, 0, 3]]


def test_block_sparse_weights_are_unpacked():
    levels = [dense_level(2), sparse_level([0, 1, 2], [1, 0]), dense_level(2)]
    sparsity = schema.SparsityParametersT([0, 1, 2], [1], levels)
    weights = with_weights(np.float32([1, 2, 3, 4]), sparsity=sparsity)
    assert weights.data.tolist() == [[0, 0, 1, 2], [3, 4, 0, 0]]


@pytest.mark.parametrize("level", [sparse_level([0, 1, 2], [9, 0]), dense_level(1 << 30)])
def test_sparse_weights_that_leave_their_shape_are_refused(level):
    sparsity = schema.SparsityParametersT([0, 1], None, [dense_level(2), level])
    with pytest.raises(InputError, match="damaged"):
        with_weights(np.float32([1, 2]), sparsity=sparsity)
