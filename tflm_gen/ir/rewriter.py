"""Applies rules to a graph in one sweep, in time that grows only with the graph.

A rule looks at one operator and at those before it. It gives None, or the operators that take
its place and write the same outputs. Those are then put to the rules in their turn, and whatever
nobody reads any more is dropped.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tflm_gen.ir.graph import Graph, Operator, Shape, Tensor, integers
from tflm_gen.ir.operators.control import has_effect
from tflm_gen.ir.schema import options

Replacement = list[Operator] | None


@dataclass(frozen=True)
class Rule:
    apply: Callable[["Rewriter", Operator], Replacement]
    kinds: frozenset[str]
    sentence: str


def rule(
    sentence: str, *kinds: str
) -> Callable[[Callable[["Rewriter", Operator], Replacement]], Rule]:
    """`sentence` is what the user reads, if anything, once the rule has changed something."""
    return lambda apply: Rule(apply, frozenset(kinds), sentence)


def make(kind: str, inputs: Sequence[Tensor | None], output: Tensor, **given: Any) -> Operator:
    return Operator(kind, list(inputs), [output], options(kind, **given))


def like(tensor: Tensor, shape: Shape | None = None) -> Tensor:
    """A new activation with the name, type and scale of another."""
    shape = tensor.shape if shape is None else shape
    return Tensor(tensor.name, tensor.dtype, shape, tensor.quantization)


def reshape(source: Tensor, result: Tensor) -> Operator:
    return make("RESHAPE", [source, integers("shape", result.shape)], result)


def rewrite(graph: Graph, *rules: Rule) -> list[str]:
    """Changes the graph and all inside it. Gives the sentences of the rules that applied."""
    applied: set[Rule] = set()
    Rewriter(graph, rules, applied).run()
    return [each.sentence for each in rules if each in applied and each.sentence]


def drop_unread(graph: Graph) -> None:
    needed: set[Tensor | None] = set(graph.outputs)
    kept = []
    for op in reversed(graph.operators):
        if has_effect(op) or needed.intersection(op.outputs):
            needed.update(op.inputs)
            kept.append(op)
    graph.operators = kept[::-1]


class Rewriter:
    def __init__(self, graph: Graph, rules: Sequence[Rule], applied: set[Rule]) -> None:
        drop_unread(graph)
        self.graph = graph
        self.rules = rules
        self.applied = applied
        self.readers = Counter(t for op in graph.operators for t in op.inputs if t)
        self.readers.update(graph.outputs)
        self.writers: dict[Tensor, Operator] = {}
        self.done: dict[Operator, None] = {}
        self.aliases: dict[Tensor, Tensor] = {}
        self.results = set(graph.outputs)

    def writer(self, tensor: Tensor, *kinds: str) -> Operator | None:
        """The operator that writes a tensor, if it is of one of these kinds."""
        op = self.writers.get(tensor)
        return op if op and op.kind in kinds else None

    def sole_writer(self, tensor: Tensor, *kinds: str) -> Operator | None:
        """The same, if the tensor has only one reader, so that its writer can be merged away."""
        return self.writer(tensor, *kinds) if self.readers[tensor] == 1 else None

    def run(self) -> None:
        pending = self.graph.operators[::-1]
        while pending:
            op = pending.pop()
            op.inputs = [tensor and self.aliases.get(tensor, tensor) for tensor in op.inputs]
            self._enter_subgraphs(op)
            if (replacement := self._replacement(op)) is not None:
                self.readers.update(t for new in replacement for t in new.inputs if t)
                self._release(op)
                pending += reversed(replacement)
            elif op.kind == "COPY":
                self._bypass(op.input(), op.output)
            else:
                self._keep(op)
        self.graph.operators = list(self.done)
        self.graph.outputs = [self.aliases.get(tensor, tensor) for tensor in self.graph.outputs]
        drop_unread(self.graph)

    def _enter_subgraphs(self, op: Operator) -> None:
        for subgraph in op.subgraphs.values():
            # From the end, since the first input of an IF is not handed on.
            for parameter, given in zip(subgraph.inputs[::-1], op.inputs[::-1], strict=False):
                parameter.shape = given.shape if given else parameter.shape
            Rewriter(subgraph, self.rules, self.applied).run()

    def _replacement(self, op: Operator) -> Replacement:
        for each in self.rules:
            if op.kind in each.kinds and (replacement := each.apply(self, op)) is not None:
                self.applied.add(each)
                return replacement
        return None

    def _release(self, op: Operator) -> None:
        """Forget an operator's reads, and drop the operators that worked only for it."""
        unread = [op]
        while unread:
            for tensor in filter(None, unread.pop().inputs):
                self.readers[tensor] -= 1
                if not self.readers[tensor]:
                    del self.readers[tensor]  # Or weights that were replaced would stay in memory.
                if (writer := self.writers.get(tensor)) and self._is_idle(writer):
                    del self.done[writer]
                    for output in writer.outputs:
                        del self.writers[output]
                    unread.append(writer)

    def _is_idle(self, op: Operator) -> bool:
        return not has_effect(op) and not any(self.readers[tensor] for tensor in op.outputs)

    def _keep(self, op: Operator) -> None:
        self.done[op] = None
        self.writers.update(dict.fromkeys(op.outputs, op))

    def _bypass(self, source: Tensor, result: Tensor) -> None:
        """Let the readers of a copy read its source. A graph's result keeps its own tensor."""
        if result in self.results:
            if source in self.results or source not in self.writers:
                self._keep(reshape(source, result))
                return
            self.results.add(source)
        self.aliases[result] = source
        self.readers[source] += self.readers.pop(result, 0) - 1


def copy(source: Tensor, result: Tensor) -> Operator:
    """Says that two tensors are one. It lasts only until the sweep reaches it."""
    return Operator("COPY", [source], [result])


def rewired(op: Operator, source: Tensor, result: Tensor, **changes: Any) -> Operator:
    """The same operator with another first input and output, and maybe other options."""
    inputs = [source, *op.inputs[1:]]
    return replace(op, inputs=inputs, outputs=[result], options=op.options | changes)
