"""Applies rewrite rules to a graph in one sweep, in time that grows linearly with the graph.

A rule gets an operator and a builder. It gives None if it does not apply, or else the tensors that
replace the operator's outputs. The operators that it built are then put to the rules in their
turn, and those that nothing reads any more are dropped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tflm_gen.errors import CheckFailed, InputError
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.definition import DEFINITIONS
from tflm_gen.ir.graph import Graph, Operator, Pattern, Tensor
from tflm_gen.ir.usedef import UseDef
from tflm_gen.ir.verifier import verify

Replacement = Tensor | list[Tensor] | None


class Rewriter(Builder):
    """What a rule works with: a builder, and the use-def links of the graph."""

    def __init__(self, op: Operator, uses: UseDef, infers_shapes: bool) -> None:
        super().__init__(op.output if op.outputs else Tensor(op.name, "int32", ()), infers_shapes)
        self.uses = uses
        self.note = ""
        """A rule may set this in place of its usual note."""


@dataclass(frozen=True)
class Rule:
    apply: Callable[[Rewriter, Operator], Replacement]
    patterns: tuple[Pattern, ...]
    note: str
    """The sentence for the report, if any, once the rule has changed something."""


def rule(*patterns: Pattern, note: str = "") -> Callable[[Callable[..., Replacement]], Rule]:
    """Makes a rule for operators of these kinds or traits or, with none, for every operator."""
    assert all(each in DEFINITIONS for each in patterns if isinstance(each, str))
    return lambda apply: Rule(apply, patterns, note)


def rewrite(
    graph: Graph, rules: Sequence[Rule], is_verified: bool = True, once: bool = False
) -> list[str]:
    """Rewrites a graph and its subgraphs in place, and gives the notes of the rules that applied.

    A graph that was verified before is verified again after any change. In any other the stored
    shapes may be stale, so none is inferred. With `once`, new operators are not rewritten again.
    """
    notes: dict[tuple[int, str], None] = {}
    _Sweep(graph, rules, notes, is_verified, once).run()
    if notes and is_verified:
        try:
            verify(graph)
        except InputError as error:
            cause = f"a rewrite broke the graph ({error.problems[0].cause})"
            raise CheckFailed(f"{cause}; please report this fault with the model") from error
    return [note for _, note in sorted(notes, key=lambda entry: entry[0]) if note]


def drop_unused(graph: Graph) -> None:
    """Dead code elimination."""
    needed: set[Tensor | None] = set(graph.outputs)
    kept = []
    for op in reversed(graph.operators):
        if op.has_side_effect or needed.intersection(op.outputs):
            needed.update(op.inputs)
            kept.append(op)
    graph.operators = kept[::-1]


@dataclass
class _Sweep:
    graph: Graph
    rules: Sequence[Rule]
    notes: dict[tuple[int, str], None]
    """An ordered set of the rules that applied, as their index and their note."""
    infers_shapes: bool
    once: bool

    def run(self) -> None:
        drop_unused(self.graph)
        self.uses = UseDef(self.graph)
        self.done: dict[Operator, None] = {}
        self.pending = self.graph.operators[::-1]
        while self.pending:
            op = self.pending.pop()
            self._enter_subgraphs(op)
            if not any(self._applies(number, op) for number in range(len(self.rules))):
                self.done[op] = None
        self.graph.operators = list(self.done)
        drop_unused(self.graph)

    def _enter_subgraphs(self, op: Operator) -> None:
        for subgraph in op.subgraphs.values():
            # From the end, since the first input of an IF is not handed on.
            for parameter, given in zip(subgraph.inputs[::-1], op.inputs[::-1], strict=False):
                parameter.shape = given.shape if given else parameter.shape
            _Sweep(subgraph, self.rules, self.notes, self.infers_shapes, self.once).run()

    def _applies(self, number: int, op: Operator) -> bool:
        each = self.rules[number]
        if not op.matches(*each.patterns):
            return False
        builder = Rewriter(op, self.uses, self.infers_shapes)
        if (results := each.apply(builder, op)) is None:
            return False
        self.notes[number, builder.note or each.note] = None
        self._replace(op, builder, [results] if isinstance(results, Tensor) else results)
        return True

    def _replace(self, op: Operator, builder: Builder, results: list[Tensor]) -> None:
        pairs = zip(op.outputs, results, strict=True)
        existing = [
            (old, new) for old, new in pairs if not (new is old or builder.define(new, old))
        ]
        self.uses.remove(op)
        for new_op in builder.operators:
            self.uses.add(new_op)
        if self.once:
            self.done |= dict.fromkeys(builder.operators)
        else:
            self.pending += reversed(builder.operators)
        for old, new in existing:
            self._replace_uses(old, new)
        self._drop_producers(op)

    def _replace_uses(self, old: Tensor, new: Tensor) -> None:
        """Points all uses of a tensor at another, through a copy if it is a result of the graph."""
        results = self.uses.results
        if old in results and (new in results or not self.uses.producer(new)):
            builder = Builder(old, infers_shapes=False)
            builder.define(builder.reshape(new, old.shape), old)
            self.uses.add(builder.operators[0])
            self.done[builder.operators[0]] = None
            return
        if old in results:
            results[new] = results.pop(old)
            self.graph.outputs = [new if each is old else each for each in self.graph.outputs]
        for consumer in self.uses.consumers(old):
            self.uses.remove(consumer)
            consumer.inputs = [new if each is old else each for each in consumer.inputs]
            self.uses.add(consumer)

    def _drop_producers(self, replaced: Operator) -> None:
        """Drops the operators that worked only for this one, so that use counts stay true."""
        dropped = [replaced]
        while dropped:
            for tensor in filter(None, dropped.pop().inputs):
                op = self.uses.producer(tensor)
                is_idle = op and not (op.has_side_effect or any(map(self.uses.is_used, op.outputs)))
                if op and is_idle and op in self.done:
                    del self.done[op]
                    self.uses.remove(op)
                    dropped.append(op)
