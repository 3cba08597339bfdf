"""Who makes and who reads each tensor of a graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from tflm_gen.ir.graph import Graph, Operator, Tensor


def moved_input(op: Operator) -> Tensor:
    """The tensor whose elements a data movement operator moves."""
    return op.input(1 if op.kind == "SPLIT" else 0)


def computed_floats(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [t for t in tensors if t and t.dtype == "float32" and t.data is None]


class Wiring:
    def __init__(self, graph: Graph) -> None:
        self.producers = {tensor: op for op in graph.operators for tensor in op.outputs}
        self.readers: dict[Tensor | None, list[Operator]] = defaultdict(list)
        for op in graph.operators:
            for tensor in dict.fromkeys(op.inputs):
                self.readers[tensor].append(op)

    def source(self, tensor: Tensor, passes: Callable[[Operator], bool]) -> Tensor:
        """The tensor that this one comes from, looking back past the operators that `passes`."""
        while (op := self.producers.get(tensor)) and passes(op):
            tensor = moved_input(op)
        return tensor

    def origin(self, tensor: Tensor, passes: Callable[[Operator], bool]) -> Operator | None:
        return self.producers.get(self.source(tensor, passes))
