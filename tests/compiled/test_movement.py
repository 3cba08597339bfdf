"""Operators that only move elements, in any type."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.compiled import assert_exact, step_names
from tests.support.graphs import Net
from tflm_gen.backends.compiled.copying import loop_levels
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.pipeline.chips import CHIPS

SHAPE = (1, 4, 6, 8)
MARGINS = [[0, 0], [1, 2], [0, 3], [0, 0]]


def moves(net, x):
    """One of each."""
    filler = net.constant(x, 1.0)
    filler.quantization = x.quantization
    blocks = net.op("SPACE_TO_BATCH_ND", x, [2, 2], [[0, 0], [1, 1]])
    return [
        net.op("TRANSPOSE", x, [0, 3, 1, 2]),
        net.op("REVERSE_V2", x, [2]),
        net.op("SLICE", x, [0, 1, 2, 3], [1, 2, 3, 4]),
        net.op("STRIDED_SLICE", x, [0, 3, 0, 1], [1, 0, 6, 8], [1, -1, 2, 3]),
        *net.op("SPLIT", 3, x, outputs=2, num_splits=2),
        *net.op("SPLIT_V", x, [1, -1], 1, outputs=2, num_splits=2),
        *net.op("UNPACK", x, outputs=6, num=6, axis=2)[1:3],
        net.op("PACK", x, x, values_count=2, axis=3),
        net.op("GATHER", x, [5, 0, 1, 1, 4], axis=2),
        net.op("PAD", x, MARGINS),
        net.op("PADV2", x, MARGINS, filler),
        net.op("MIRROR_PAD", x, MARGINS, mode="REFLECT"),
        net.op("TILE", x, [1, 2, 1, 3]),
        net.op("BROADCAST_TO", x, [2, 4, 6, 8]),
        net.op("RESIZE_NEAREST_NEIGHBOR", x, [8, 9]),
        net.op("SPACE_TO_DEPTH", x, block_size=2),
        net.op("DEPTH_TO_SPACE", x, block_size=2),
        blocks,
        net.op("BATCH_TO_SPACE_ND", blocks, [2, 2], [[0, 1], [2, 0]]),
    ]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_every_move(dtype, tmp_path):
    net = Net(SHAPE, dtype)
    parts = [net.reshape(part, (-1,)) for part in moves(net, net.input)]
    assert_exact(net.finish(net.concatenate(parts, 0)), tmp_path)


def test_reshapes_and_contiguous_parts_are_free(tmp_path):
    net = Net(SHAPE, "int8")
    _, part = net.op("SPLIT", 1, net.input, outputs=2, num_splits=2)
    graph = net.finish(net.op("TRANSPOSE", net.reshape(part, (1, 96)), [1, 0]))
    assert step_names(graph) == []
    assert_exact(graph, tmp_path)


@pytest.mark.parametrize(
    "kind, argument",
    [("MIRROR_PAD", [[0, 0], [2, 2], [2, 2], [0, 0]]), ("RESIZE_NEAREST_NEIGHBOR", [97, 97])],
)
def test_an_irregular_copy_lists_rows_and_columns_and_not_every_pixel(kind, argument):
    net = Net((1, 64, 64, 3), "int8")
    graph = net.finish(net.op(kind, net.input, argument))
    assert deploy(graph, CHIPS["esp32c5"].target).flash_bytes < 2000


@given(st.data(), st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_loops_visit_what_was_asked(data, shape):
    order = data.draw(st.permutations(range(len(shape))))
    steps = tuple(slice(None, None, data.draw(st.sampled_from([1, -1, 2]))) for _ in shape)
    wanted = np.arange(np.prod(shape)).reshape(shape).transpose(order)[steps].ravel()
    levels = loop_levels(wanted[None])
    counts, strides = np.array(levels, int).reshape(-1, 2).T
    visited = [wanted[0] + np.dot(at, strides) for at in np.ndindex(*counts)]
    assert len(levels) <= len(shape)
    assert visited == wanted.tolist()
