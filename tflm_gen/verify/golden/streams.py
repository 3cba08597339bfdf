"""What the reference makes of each stretch of golden samples, window by window."""

import math
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Array, Graph, Tensor
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.decider import NO_VOTE, Decider, decide, votes
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.pipeline.stages.scaling import normalization
from tflm_gen.project.plan import Plan
from tflm_gen.reference.equivalence import tolerances
from tflm_gen.reference.interpreter import run_streams
from tflm_gen.reference.tensors import dequantize, quantize, rounded_input
from tflm_gen.verify.golden.cases import has_variables
from tflm_gen.verify.golden.samples import Stretch, Track
from tflm_gen.verify.golden.stored import Stored

_MOST_CHECKED = 2048  # values of one input or frame
_WORK = 3_000_000  # multiplies of the model for each stream: the tests run on the chip too
_FLOAT_ERROR = 2e-6  # of the few float32 steps in the C, relative
_FIXED_ERROR = 1e-8  # of scaling counts in fixed point, relative to full scale


@dataclass(frozen=True)
class Vector:
    """The last window of a stretch, which is checked in full."""

    features: Array
    feature_errors: Array
    """The most that each feature on the chip may differ from `features`."""
    input: Array
    """The model's input, in the tensor's type."""
    error_bounds: Array
    """The most that each value on the chip may differ from `input`."""


@dataclass(frozen=True)
class GoldenStream:
    stretch: Stretch
    ends: Array
    rejected: Array
    outputs: Array
    tolerances: Array
    events: Array
    """For each window, the label of its event or NO_VOTE."""
    settled: Array
    """For each window, whether the test runs the model on it: only where rounding cannot change its
    vote or integer output."""
    vector: Vector | None


@dataclass(frozen=True)
class _Trace:
    windows: Windows
    features: Array
    feature_errors: Array
    error_bounds: Array
    """The most that each value of `windows.inputs` may be off on the chip."""


def checked_stride(size: int) -> int:
    """The stride at which a large input is stored. It is prime, so it reaches every channel."""
    if size <= _MOST_CHECKED:
        return 1
    odd = range(max(7, size // _MOST_CHECKED) | 1, 2 * size, 2)
    return next(n for n in odd if all(n % d for d in range(3, math.isqrt(n) + 1, 2)))


def _output_slack(plan: Plan, outputs: Array) -> Array:
    """The tolerance of outputs in a stream, which is wider since the input is the chip's own."""
    return tolerances(outputs) * (100 if plan.encoder else 10)


def make_streams(plan: Plan, track: Track, embeddings: Array, stored: Stored) -> list[GoldenStream]:
    """Runs the reference on each stretch. `embeddings` are the outputs of any encoder."""
    spec, graph = plan.spec, plan.model.graph
    traces = [_trace(plan, track, embeddings, stretch) for stretch in track.stretches]
    fresh = _outputs(graph, [trace.windows for trace in traces])
    kept = stored.keep(f"{spec.name}_golden", "outputs", np.concatenate(fresh))
    outputs = np.split(kept, np.cumsum([len(part) for part in fresh])[:-1])
    return [_stream(plan, *parts) for parts in zip(track.stretches, traces, outputs, strict=True)]


def _trace(plan: Plan, track: Track, embeddings: Array, stretch: Stretch) -> _Trace:
    spec, pipeline, places = plan.spec, plan.pipeline, stretch.places(len(track.values))
    if plan.encoder:
        samples = rows = dequantize(plan.encoder.graph.output, embeddings)[places]
        rejected = np.zeros(len(rows), bool)
    else:
        (samples,), (rows,), (rejected,) = pipeline.rows(track.values[places][None])
    spans = pipeline.window.spans(samples)
    ends, values = spans[:, 1], pipeline.window.gather(rows, spans)
    is_rejected = np.array([rejected[max(0, start) : end].any() for start, end in spans], bool)
    windows = Windows(pipeline.inputs(values), ends, is_rejected)
    features = feature_errors = np.empty((len(ends), 0))
    if plan.encoder:
        error_bounds = _FLOAT_ERROR * np.abs(values) + 2 * pipeline.window.gather(
            tolerances(embeddings)[places], spans
        )
        error_bounds += _FIXED_ERROR * np.abs(rows).max()
    elif pipeline.sample.pixels:
        error_bounds = np.zeros(windows.inputs.shape, np.float32)  # Its levels are looked up.
    else:
        _, error = _with_error(pipeline.sample_stages, samples[None], 0)
        error += pipeline.window.fit.error(rows) if pipeline.window.fit else 0
        values, error = _with_error(pipeline.window_stages, values, error)
        signal = pipeline.scaling.source
        error = error + _FIXED_ERROR * signal.full_scales * signal.is_counts
        mean, std = normalization(spec, signal)
        error = error + _FLOAT_ERROR * np.abs(values, dtype=np.float64)
        error_bounds = (error * signal.units + _FLOAT_ERROR * np.abs(mean)) / std
        if signal.kind == "feature":
            features, feature_errors = values, np.asarray(error)
        if exponents := plan.model.deployment.input_exponents:
            error_bounds = error_bounds + np.ldexp(4.0, np.resize(exponents, len(signal.columns)))
    return _Trace(
        windows,
        features,
        feature_errors,
        error_bounds.swapaxes(1, 2) if spec.window.channels_first else error_bounds,
    )


def _with_error(
    stages: list[Stage], values: Array, error: Array | float
) -> tuple[Array, Array | float]:
    for stage in stages:
        values, error = stage.apply_and_reject(values)[0], stage.error(values, error)
    return values, error


def _outputs(graph: Graph, streams: list[Windows]) -> list[Array]:
    """The model's outputs for each stream, with zeros for the rejected windows that it skips."""
    outputs = [np.zeros((len(w.ends), graph.output.size), graph.output.dtype) for w in streams]
    results = run_streams(graph, (quantize(graph.input, w.inputs[~w.rejected]) for w in streams))
    for output, windows, result in zip(outputs, streams, results, strict=True):
        output[~windows.rejected] = result
    return outputs


def _stream(plan: Plan, stretch: Stretch, trace: _Trace, outputs: Array) -> GoldenStream:
    spec, graph, windows = plan.spec, plan.model.graph, trace.windows
    events = np.full(len(outputs), NO_VOTE)
    for event in decide(spec, probabilities(spec, graph, outputs), windows):
        events[windows.ends == event.sample] = event.label

    inputs, error_bounds = (
        a.reshape(len(outputs), graph.input.size) for a in (windows.inputs, trace.error_bounds)
    )
    is_known = np.asarray(np.isfinite(error_bounds).all(1))
    error_bounds = np.where(np.isfinite(error_bounds), error_bounds, 0)
    steps = _uncertain_steps(rounded_input(graph), inputs, error_bounds)
    is_affordable = np.arange(len(outputs)) < max(2, _WORK // max(1, total_macs(graph)))
    settled = is_known & is_affordable & ~steps.any(1) & _has_firm_vote(plan, outputs, windows)
    settled |= windows.rejected
    if has_variables(graph):
        settled = np.minimum.accumulate(settled)  # A window that is skipped changes the state.

    vector = None
    if len(outputs) and is_known[-1]:
        allowed = error_bounds if graph.input.dtype == "float32" else steps
        last = quantize(graph.input, inputs[-1])
        vector = Vector(trace.features[-1], trace.feature_errors[-1], last, allowed[-1])
    slack = _output_slack(plan, outputs).ravel()
    return GoldenStream(
        stretch, windows.ends, windows.rejected, outputs, slack, events, settled, vector
    )


def _uncertain_steps(tensor: Tensor, inputs: Array, error_bounds: Array) -> Array:
    """How many quantization steps each input may be off, which is 0 except on a boundary."""
    if tensor.dtype == "float32":
        return np.zeros(inputs.shape, np.int32)
    fixed_point = tensor.affine()[0] * 4e-6 * (error_bounds > 0)
    low, high = (quantize(tensor, inputs + side * (error_bounds + fixed_point)) for side in (-1, 1))
    return np.asarray(high.astype(np.int32) - low)


def _has_firm_vote(plan: Plan, outputs: Array, windows: Windows) -> Array:
    """Whether each window's vote stays the same for any outputs within the tolerance."""
    spec, graph = plan.spec, plan.model.graph
    is_top = np.arange(graph.output.size) == outputs.argmax(1)[:, None]
    push = 2 * _output_slack(plan, outputs) * np.where(is_top, 1, -1)
    surer, less_sure = (probabilities(spec, graph, outputs + side * push) for side in (1, -1))
    if (count := spec.decision.average) > 1 and len(outputs):
        # No mean moves further than the probabilities in it do.
        error = np.abs(surer - less_sure).max() * graph.output.size
        means = Decider(spec).take_all(probabilities(spec, graph, outputs), windows).scores
        push = error * np.where(np.arange(means.shape[1]) == means.argmax(1)[:, None], 1, -1)
        is_firm = votes(spec, means + push) == votes(spec, means - push)
        return np.array([is_firm[index : index + count].all() for index in range(len(outputs))])
    return np.asarray(votes(spec, surer) == votes(spec, less_sure))
