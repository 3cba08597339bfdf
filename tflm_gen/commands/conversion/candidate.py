"""The converted models of one spec, before they are written."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tflm_gen.commands.conversion.export import export
from tflm_gen.commands.conversion.network import Network, load_network
from tflm_gen.commands.conversion.split import encodes_frames, split
from tflm_gen.commands.evaluation.evaluate import with_sensor
from tflm_gen.errors import CheckFailed, Problem, bad_file
from tflm_gen.frontend.labels import with_labels
from tflm_gen.frontend.reader import parse_model
from tflm_gen.ir.graph import Array, Graph, Model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.checks import model_problems
from tflm_gen.pipeline.loader import refuse_in
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.reference.equivalence import FLOAT_TOLERANCE
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.recognizer import Recognizer, Runnable


@dataclass(frozen=True)
class Candidate:
    """A converted model and any encoder, by their keys in the spec."""

    spec: Spec
    networks: dict[str, Network]
    models: dict[str, Model]

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        """The repaired graphs. A problem names the user's file, since ours is not written yet."""
        source = self.networks["model"].path
        return {key: repair(replace(one, path=source)).graph for key, one in self.models.items()}

    @property
    def recognizer(self) -> Recognizer:
        """The candidate as `eval` takes it, with no check against the engine or the chip."""
        parts = {key: Runnable.of(graph) for key, graph in self.graphs.items()}
        return with_sensor(Recognizer(self.spec, parts["model"], parts.get("encoder")))

    def quantized(self, calibration: Array) -> "Candidate":
        """The candidate with its first part in int8. A head stays float, as most are recurrent."""
        key = "encoder" if self.spec.encoder else "model"
        network = self.networks[key]
        if any(op.subgraphs for op in self.graphs[key].operators):
            cause = "TensorFlow cannot quantize the loop of a recurrent layer"
            cure = "pass --float or, for a short window, build the layer with `unroll=True`"
            raise bad_file(network.path, cause, cure)
        model = _model(self.spec, key, export(network, calibration))
        return replace(self, models=self.models | {key: model})


def float_candidate(spec: Spec, path: Path) -> Candidate:
    """Float models that fit the spec, and that together compute what the Keras model does."""
    whole = _with_fixed_shape(spec, load_network(path, needs_layers=bool(spec.encoder)))
    networks = {"model": whole}
    if spec.encoder:
        networks["encoder"], networks["model"] = split(whole)
    elif spec.sensor and Pipeline(spec).sample.pixels and encodes_frames(whole):
        cause = "converted whole, the model would hold a copy of its encoder for every frame"
        refuse_in(spec, [Problem(cause, f"add `encoder: {spec.name}_encoder.tflite`", ("model",))])
    models = {key: _model(spec, key, export(network)) for key, network in networks.items()}
    candidate = Candidate(spec, networks, models)
    graphs = candidate.graphs
    refuse_in(spec, model_problems(spec, graphs["model"], graphs.get("encoder")))
    _compare(whole, graphs)
    return candidate


def _model(spec: Spec, key: str, content: bytes) -> Model:
    if key == "model" and spec.labels:
        content = with_labels(content, spec.labels)
    return parse_model(content, spec.resolve(getattr(spec, key)))


def _with_fixed_shape(spec: Spec, network: Network) -> Network:
    """Fills in the sides that the model leaves open, such as its window size, from the spec."""
    if all(network.input_shape):
        return network
    given = _input_shape(spec) if spec.sensor else ()
    if len(given) != len(network.input_shape):
        cause = "the model's input has a side of no fixed size"
        raise bad_file(network.path, cause, "give `keras.Input` all its sizes")
    shape = tuple(own or side for own, side in zip(network.input_shape, given, strict=True))
    return replace(network, input_shape=shape)


def _input_shape(spec: Spec) -> tuple[int, ...]:
    pipeline = Pipeline(spec)
    window = np.zeros((1, spec.window.size, *pipeline.sample.shape))
    return pipeline.cut_windows(window).inputs.shape[1:]


def _compare(whole: Network, graphs: dict[str, Graph]) -> None:
    probe = np.random.default_rng(0).random(np.prod(whole.input_shape), np.float32)
    expected = whole.run(probe[None])
    if encoder := graphs.get("encoder"):
        probe = run_model(encoder, probe.reshape(-1, encoder.input.size))
    error = np.abs(run_model(graphs["model"], probe.reshape(1, -1)) - expected).max()
    if not error <= FLOAT_TOLERANCE * max(1, np.abs(expected).max()):
        raise CheckFailed(
            f"Converted to float, {whole.path} differs from the original by {error:.2g}, so "
            "nothing was written. Look for a layer that is random or keeps state in inference."
        )
