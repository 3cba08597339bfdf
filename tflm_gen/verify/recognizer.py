"""A spec's models, run with the chip's arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.project.checking import Checked
from tflm_gen.project.plan import Plan
from tflm_gen.reference.interpreter import Interpreted
from tflm_gen.reference.tensors import dequantize, quantize


@dataclass(frozen=True)
class Runnable:
    graph: Graph
    run: Callable[[Array], Array]
    """From inputs to outputs, a row each, as the tensors store them. Any state starts afresh."""
    has_state: bool

    @classmethod
    def of(cls, graph: Graph) -> "Runnable":
        return cls(graph, Interpreted(graph, is_optimized=True).run, graph.has_state)

    def outputs(self, real_inputs: Array) -> Array:
        return self.run(quantize(self.graph.input, real_inputs))


@dataclass(frozen=True)
class Recognizer:
    spec: Spec
    model: Runnable
    encoder: Runnable | None = None

    @classmethod
    def of(cls, checked: Checked | Plan) -> "Recognizer":
        encoder = Runnable.of(checked.encoder.graph) if checked.encoder else None
        return cls(checked.spec, Runnable.of(checked.model.graph), encoder)

    def probabilities(self, inputs: Array) -> Array:
        """The probabilities as [windows, labels], for the model's inputs as real numbers."""
        return probabilities(self.spec, self.model.graph, self.model.outputs(inputs))

    def encode(self, frames: Array) -> Array:
        assert self.encoder
        return dequantize(self.encoder.graph.output, self.encoder.outputs(frames))
