"""Runs the encoder, a second model that turns each frame into an embedding."""

from collections.abc import Iterator
from functools import cached_property

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array, Graph, Tensor
from tflm_gen.pipeline.signal import Column, Encode, Signal
from tflm_gen.pipeline.stage import Stage
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import dequantize, quantize


class EmbeddingKeys(Section):
    encoder: str | None = None
    """A model that turns each camera frame into an embedding; `model` then takes their window."""


class Embedding(Stage):
    name = "embedding"
    keys: EmbeddingKeys
    order = 20
    is_stateless = True
    label = "encoder"
    input_buffer = "tg_encoder_input()"
    output_buffer = "tg_encoder_output()"

    @property
    def is_used(self) -> bool:
        return bool(self.keys.encoder or (self.models.encode and self.source.pixels))

    @cached_property
    def output(self) -> Signal:
        encoder = self.models.encoder
        tensor = encoder.output if encoder else Tensor("unknown", "float32", (1,))
        scale, zero_point = (values.item() for values in tensor.affine())
        columns = (Column("every value", scale),) * tensor.size
        return Signal(columns, tensor.dtype, "embedding value", (), True, zero_point)

    def apply(self, values: Array) -> Array:
        """Real embeddings or, if there is no encoder yet, the frames themselves."""
        encode = self.models.encode or (
            self.models.encoder and encoder_function(self.models.encoder)
        )
        if not encode:
            return values
        embeddings = encode(values.reshape(-1, *values.shape[2:]))
        return embeddings.reshape(*values.shape[:2], *embeddings.shape[1:])

    def instructions(self) -> float:
        return 0  # The encoder is costed as a model.

    def problems(self) -> Iterator[Problem]:
        if not self.source.pixels:
            cure = "set `sensor.type: camera`, or remove `encoder`"
            yield Problem("an encoder takes camera frames", cure, ("encoder",))


def encoder_function(encoder: Graph) -> Encode:
    return lambda frames: dequantize(
        encoder.output, run_model(encoder, quantize(encoder.input, frames))
    )
