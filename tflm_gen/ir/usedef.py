"""The use-def links of a graph: which operator writes each tensor, and which ones read it."""

from collections import Counter, defaultdict
from collections.abc import Callable

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Pattern, Tensor


class UseDef:
    """The links within each of `graphs`. They stay true only under `add` and `remove`."""

    def __init__(self, *graphs: Graph) -> None:
        self.results = Counter(tensor for graph in graphs for tensor in graph.outputs)
        self._producers: dict[Tensor, Operator] = {}
        self._consumers: dict[Tensor, Counter[Operator]] = defaultdict(Counter)
        self._outside: dict[Tensor, Tensor | None] = {}
        for graph in graphs:
            for op in graph.operators:
                self.add(op)

    def add(self, op: Operator) -> None:
        self._producers.update(dict.fromkeys(op.outputs, op))
        for tensor in filter(None, op.inputs):
            self._consumers[tensor][op] += 1
        if op.kind == "WHILE" and (body := op.subgraphs.get("body")):
            carried = zip(op.inputs, body.inputs, body.outputs, strict=False)
            self._outside |= {inner: outer for outer, inner, result in carried if inner is result}

    def remove(self, op: Operator) -> None:
        for tensor in op.outputs:
            if self._producers.get(tensor) is op:
                del self._producers[tensor]
        for tensor in filter(None, op.inputs):
            del self._consumers[tensor][op]
            if not self._consumers[tensor]:
                del self._consumers[tensor]  # Or weights that were replaced would stay in memory.

    def producer(self, tensor: Tensor, *patterns: Pattern) -> Operator | None:
        """The operator that writes a tensor, if it matches."""
        op = self._producers.get(tensor)
        return op if op and op.matches(*patterns) else None

    def outside(self, tensor: Tensor) -> Tensor | None:
        """For an input of a loop's body that no step changes: what the loop is given for it."""
        return self._outside.get(tensor)

    def consumers(self, tensor: Tensor) -> list[Operator]:
        return list(self._consumers.get(tensor, ()))

    def is_used(self, tensor: Tensor) -> bool:
        return tensor in self._consumers or tensor in self.results

    def sole_consumer(self, tensor: Tensor, *patterns: Pattern) -> Operator | None:
        """The only operator that reads a tensor, if it matches and the tensor is no result."""
        if tensor in self.results or len(self._consumers.get(tensor, ())) != 1:
            return None
        (op,) = self._consumers[tensor]
        return op if op.matches(*patterns) else None

    def follower(self, tensor: Tensor) -> Operator | None:
        """The only operator that reads a tensor, looking past reshapes: the one to fuse with."""
        op = self.sole_consumer(tensor)
        return self.follower(op.output) if op and op.has(Trait.RESHAPE) else op

    def has_one_use(self, tensor: Tensor) -> bool:
        op = self.sole_consumer(tensor)
        return op is not None and self._consumers[tensor][op] == 1

    def private_producer(self, tensor: Tensor, *patterns: Pattern) -> Operator | None:
        """The producer of a tensor that has one use, so that the two operators can be merged."""
        return self.producer(tensor, *patterns) if self.has_one_use(tensor) else None

    def source(self, tensor: Tensor, through: Callable[[Operator], bool]) -> Tensor:
        """The tensor that this one comes from, looking back through the operators accepted."""
        while (op := self.producer(tensor)) and through(op):
            tensor = op.source
        return tensor

    def origin(self, tensor: Tensor, through: Callable[[Operator], bool]) -> Operator | None:
        """The operator that writes `source(tensor, through)`."""
        return self.producer(self.source(tensor, through))
