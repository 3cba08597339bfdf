"""Everything that the golden tests of one project expect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.calibration import Calibration
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.pipeline.stages.frame import Frame
from tflm_gen.project.plan import Plan
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import quantize
from tflm_gen.verify.golden.cases import ModelGolden, model_golden
from tflm_gen.verify.golden.noise import noise
from tflm_gen.verify.golden.recorded import recorded_windows
from tflm_gen.verify.golden.samples import Track, make_track
from tflm_gen.verify.golden.script import ScriptStep, make_script
from tflm_gen.verify.golden.stored import Stored
from tflm_gen.verify.golden.streams import GoldenStream, checked_stride, make_streams

# In counts: zero, either side of a half, the ends of the range, and beyond them.
_UNIT_CASES = (0, 1.4, -1.6, 12345.3, 32767, -32768, 40000, -40000)
_REST_ROWS = 7


@dataclass(frozen=True)
class Units:
    """Test values in the spec's units, the counts that they become, and those converted back."""

    given: Array
    counts: Array
    back: Array


@dataclass(frozen=True)
class Calibrated:
    given: Array
    """The samples: a jolt, and then those of a board at rest, which repeat."""
    used: int
    """How many samples the calibration uses up."""
    results: Array
    """The jolt, once it is calibrated."""


@dataclass(frozen=True)
class PipelineGolden:
    units: Units | None
    calibrated: Calibrated | None
    track: Track
    pixels: Array
    """The first frame, as the encoder takes it. Empty without one."""
    embeddings: Array
    """The encoder's output for each frame of the track."""
    streams: list[GoldenStream]
    clips: dict[str, Array]
    """The model's inputs for recorded clips, by name."""
    script: list[ScriptStep]


@dataclass(frozen=True)
class Golden:
    model: ModelGolden
    encoder: ModelGolden | None
    pipeline: PipelineGolden | None
    predictions: dict[str, str]
    """For each case of the model, its top label or the index of its largest output."""

    @property
    def models(self) -> list[ModelGolden]:
        return [self.model, self.encoder] if self.encoder else [self.model]

    @property
    def model_inputs(self) -> Array:
        return self.model.inputs

    @property
    def encoder_inputs(self) -> Array:
        return self.encoder.inputs if self.encoder else np.empty(0)


def make_golden(plan: Plan, stored: Callable[[str], str | None]) -> Golden:
    """Makes every golden vector. `stored` reads a path of the existing project, if there is one."""
    spec, kept = plan.spec, Stored(plan.spec.name, stored)
    pipeline = _pipeline_golden(plan, kept) if spec.sensor else None
    made = {"clips": pipeline.clips} if pipeline else {}
    if pipeline and checked_stride(plan.model.graph.input.size) == 1:
        made["inputs"] = {s.stretch.name: s.vector.input for s in pipeline.streams if s.vector}
    sizes = np.ones(1) if plan.encoder else _input_sizes(plan)
    model = model_golden(plan.model, kept, sizes, made)
    encoder = model_golden(plan.encoder, kept, _input_sizes(plan), {}) if plan.encoder else None
    return Golden(model, encoder, pipeline, _predictions(spec, model))


def _input_sizes(plan: Plan) -> Array:
    """Roughly how large a float input gets, from nothing that retraining changes."""
    if not plan.spec.sensor or plan.pipeline.scaling.keys.normalize:
        return np.array([2.0])
    pipeline, first = plan.pipeline, next(iter(plan.pipeline.sample_stages), None)
    if isinstance(first, Frame):
        return np.array([max(map(abs, first.pixel_range))])
    signal = pipeline.scaling.source
    sizes = signal.units * signal.full_scales / (8 if pipeline.sample.is_counts else 1)
    is_uniform = plan.spec.window.channels_first or len(set(sizes)) == 1
    return np.asarray(sizes.min(keepdims=True) if is_uniform else sizes)


def _pipeline_golden(plan: Plan, stored: Stored) -> PipelineGolden:
    spec, graph, pipeline = plan.spec, plan.model.graph, plan.pipeline
    recorded = recorded_windows(pipeline)
    track = make_track(pipeline, recorded)
    pixels, embeddings = np.empty(0), np.empty(0)
    if plan.encoder:
        frames = quantize(plan.encoder.graph.input, pipeline.sample_stages[0].apply(track.values))
        pixels = frames[0].ravel()
        embeddings = run_model(plan.encoder.graph, frames)
        embeddings = stored.keep(f"{spec.name}_golden", "embeddings", embeddings)
    streams = make_streams(plan, track, embeddings, stored)
    clips = _clip_inputs(plan, recorded, stored) if pipeline.sample.pixels and recorded else {}
    found = _units(pipeline.sample) if pipeline.sample.is_counts else None
    calibrated = _calibrated(pipeline.calibration) if pipeline.calibration else None
    return PipelineGolden(
        found, calibrated, track, pixels, embeddings, streams, clips, make_script(spec, graph)
    )


def _clip_inputs(plan: Plan, clips: dict[str, Array], stored: Stored) -> dict[str, Array]:
    """The model's inputs for recorded clips. The clips themselves would fill the flash."""
    real = plan.pipeline.cut_windows(np.array(list(clips.values()))).inputs
    inputs = quantize(plan.model.graph.input, real).reshape(len(clips), -1)
    return dict(zip(clips, stored.keep(f"{plan.spec.name}_golden", "clips", inputs), strict=True))


def _units(sample: Signal) -> Units:
    unit = sample.units
    given = np.array([np.resize(np.roll(_UNIT_CASES, turn), len(unit)) for turn in range(8)]) * unit
    counts = sample.stored(given)
    return Units(given, counts, counts * unit)


def _calibrated(calibration: Calibration) -> Calibrated:
    """Makes the calibration's test. The chip gets row 0 once, then the other rows in a cycle."""
    spread, _, at_rest, most = np.array(calibration.rules).T
    size, count = len(spread), calibration.settings.samples
    limit = np.minimum(np.minimum(spread, most), 2000) / 2
    rest = at_rest + limit * (noise("offset", size) + noise("tremor", _REST_ROWS, size))
    jolt = np.resize([-32768, 32767], size)
    given = np.vstack([jolt, np.trunc(rest)]).clip(-32768, 32767).astype(np.int16)
    stream = given[np.append(0, 1 + np.arange(1, 2 * count + 2) % _REST_ROWS)]
    used, _ = calibration.measure(stream) or (len(stream), None)
    return Calibrated(given, used, calibration.apply(np.vstack([stream[:used], given[:1]])))


def _predictions(spec: Spec, golden: ModelGolden) -> dict[str, str]:
    graph = golden.model.graph
    outputs = golden.outputs[: len(golden.cases)]
    scores = probabilities(spec, graph, outputs) if spec.labels else outputs
    return {
        case.name: spec.labels[top] if spec.labels else str(top)
        for case, top in zip(golden.cases, scores.argmax(1).tolist(), strict=True)
    }
