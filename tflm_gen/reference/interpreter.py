"""Runs a graph on LiteRT's reference kernels, so that it gives what the chip gives."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tflm_gen.errors import FULL_INT8, InputError, Problem
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.quiet import quietly
from tflm_gen.reference.batch_size import batch_size, with_batch_size
from tflm_gen.reference.rounding import with_chip_rounding

_LONGEST_REASON = 300
_ANNOUNCED: set[object] = {OpResolverType.BUILTIN_REF}


def run_model(graph: Graph, inputs: Array) -> Array:
    return Interpreted(graph).run(inputs)


def run_streams(graph: Graph, streams: Iterable[Array]) -> list[Array]:
    """As `run_model` for each sequence of inputs, converting the graph only once."""
    return list(map(Interpreted(graph).run, streams))


def _started(content: bytes, kernels: object) -> Any:
    """LiteRT announces its default kernels on standard error when it first uses them."""
    with nullcontext() if kernels in _ANNOUNCED else quietly():
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
    _ANNOUNCED.add(kernels)
    return interpreter


@dataclass
class Interpreted:
    graph: Graph
    is_optimized: bool = False
    """Whether a float graph runs in batches on XNNPACK, LiteRT's default, which sums in another
    order. The graph must then be a repaired one."""

    def run(self, inputs: Array) -> Array:
        """The outputs, a row each, for inputs in the input tensor's own type.

        Resource variables start afresh at each call and persist across its inputs. The state of a
        fused LSTM starts afresh at each input.
        """
        try:
            return self._run(inputs)
        except (RuntimeError, ValueError) as error:
            reason = " ".join(str(error).split())[:_LONGEST_REASON]
            cause = f"LiteRT, which defines what a model means, cannot run this one ({reason})"
            raise InputError(Problem(cause, FULL_INT8)) from error

    @cached_property
    def _content(self) -> bytes:
        graph = with_batch_size(self.graph, self._batch_size)
        return write_model(with_chip_rounding(graph, not self.is_optimized), keep_names=False)

    @cached_property
    def _batch_size(self) -> int:
        return 1 if self._kernels == OpResolverType.BUILTIN_REF else batch_size(self.graph)

    @cached_property
    def _kernels(self) -> object:
        if self.is_optimized and not any(t.quantization for t in self.graph.all_tensors()):
            return OpResolverType.BUILTIN
        return OpResolverType.BUILTIN_REF

    def _run(self, inputs: Array) -> Array:
        graph = self.graph
        interpreter = _started(self._content, self._kernels)
        source = interpreter.get_input_details()[0]["index"]
        result = interpreter.get_output_details()[0]["index"]
        has_state = any(tensor.is_variable for tensor in graph.tensors())
        size, shape = self._batch_size, graph.input.shape
        given = np.asarray(inputs, graph.input.dtype).reshape(len(inputs), *shape)
        rows = []
        for start in range(0, len(given), size):
            values = given[start : start + size]
            # The last batch is filled up with repeats.
            values = np.resize(values, (size, *shape)) if len(values) < size else values
            if has_state:
                interpreter.reset_all_variables()
            interpreter.set_tensor(
                source, values.reshape(-1, *shape[1:]) if size > 1 else values[0]
            )
            interpreter.invoke()
            rows.append(interpreter.get_tensor(result))
        if not rows:
            return np.empty((0, graph.output.size), graph.output.dtype)
        # The output's stored shape is only sure to be right in a repaired graph.
        return np.array(rows).reshape(len(rows) * size, -1)[: len(inputs)]
