"""The component between a sample and an event."""

import math
import re
import unicodedata
from functools import partial

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.text import c_float
from tflm_gen.reference.columns import (
    channel_columns,
    frame_shape,
    input_columns,
    is_camera,
    normalization,
    sample_columns,
)
from tflm_gen.reference.decision import in_samples, output_kind, thresholds
from tflm_gen.reference.features import FEATURES, band_bins
from tflm_gen.reference.frames import pixel_values
from tflm_gen.reference.signal import block_size, trigger_weights
from tflm_gen.reference.tensors import quantize

# Each template, its role, and the switch that it needs.
_TEMPLATES = (
    ("include/tg_pipeline.h", Role.LOGIC, ""),
    ("include/tg_config.h.j2", Role.LOGIC, ""),
    ("include/tg_settings.h.j2", Role.LOGIC, ""),
    ("include/tg_stages.h", Role.LOGIC, ""),
    ("include/tg_trigger.h", Role.LOGIC, "activity"),
    ("include/tg_window.h", Role.LOGIC, ""),
    ("tg_pipeline.c", Role.LOGIC, ""),
    ("tg_tables.c.j2", Role.LOGIC, ""),
    ("tg_sample.c", Role.LOGIC, "values"),
    ("tg_landmarks.c", Role.LOGIC, "landmarks"),
    ("tg_frame.c", Role.LOGIC, "camera"),
    ("tg_levels.c.j2", Role.DATA, "camera"),
    ("tg_window.c", Role.LOGIC, ""),
    ("tg_sums.h", Role.LOGIC, "sums"),
    ("tg_spectrum.h", Role.LOGIC, "spectrum"),
    ("tg_circle.c.j2", Role.DATA, "spectrum"),
    ("tg_feature.h", Role.LOGIC, "features"),
    ("tg_features.c.j2", Role.LOGIC, "features"),
    ("tg_scaling.c", Role.LOGIC, "scaling"),
    ("tg_scales.c.j2", Role.SUMMARY, "scaling"),
    ("tg_probability.h", Role.LOGIC, ""),
    ("tg_decision.c", Role.LOGIC, ""),
)


def pipeline_files(plan: Plan) -> Files:
    use = pipeline_switches(plan)
    printer, context = Printer(plan.spec.name, use), _context(plan, use)
    files: Files = {}
    for template, role, switch in _TEMPLATES:
        if not switch or use[switch]:
            files |= printer.file(f"pipeline/{template}", "", role, **context)
    sources = [path for path in files if path.endswith(".c")]
    models = [model.name for model in plan.models]
    files |= printer.file("pipeline/CMakeLists.txt.j2", sources=sources, models=models)
    return under(f"components/{plan.spec.name}_pipeline", files)


def pipeline_switches(plan: Plan) -> dict[str, bool]:
    """None of them depends on a weight or a scale, so retraining changes no logic."""
    spec, graph = plan.spec, plan.model.graph
    hand, decision = spec.landmarks, spec.decision
    shared = {need for feature in FEATURES.values() for need in feature.needs}
    needed = {need for name in spec.features for need in FEATURES[name].needs}
    switches = {
        "counts": spec.holds_counts,
        "magnitude": spec.magnitude,
        "camera": is_camera(spec),
        "values": not is_camera(spec),
        "encoder": plan.encoder,
        "landmarks": hand,
        "clip": hand and hand.clip,
        "smoothing": hand and hand.smoothing,
        "directions": hand and hand.directions,
        "rejection": hand and hand.min_direction,
        "trigger": spec.window.trigger,
        "activity": spec.capture_trigger,
        "channels_first": spec.window.channels_first,
        "features": spec.features,
        "fpu": spec.chip.target.has_fpu,
        "sums": needed,
        "blocks": needed and block_size(spec),
        "few_bins": _has_few_bins(spec),
        "one_bin": _has_few_bins(spec) and sum(map(len, band_bins(spec))) == 1,
        **{name: name in spec.features for name in FEATURES},
        **{need: need in needed for need in shared},
        **_scaling_switches(plan),
        "quantized_output": graph.output.dtype != "float32",
        "one_output": graph.output.size == 1,
        "logits": output_kind(spec, graph) == "logits",
        "entropy": decision.max_entropy,
        "cooldown": decision.cooldown_ms,
        "repeat": decision.repeat_ms,
        "wake": decision.wake,
        "time": decision.cooldown_ms or decision.repeat_ms or decision.wake,
    }
    return {name: bool(value) for name, value in switches.items()}


def _scaling_switches(plan: Plan) -> dict[str, bool]:
    spec = plan.spec
    is_quantized = plan.model.graph.input.dtype != "float32"
    integer_embedding = bool(plan.encoder and plan.encoder.graph.output.dtype != "float32")
    is_normalized = spec.normalize is not None and not is_camera(spec)
    is_changed = is_quantized or integer_embedding or is_normalized or spec.holds_counts
    return {
        "scaling": is_changed and bool(plan.encoder or not is_camera(spec)),
        "quantized_input": is_quantized,
        "integer_embedding": integer_embedding,
        "integer_values": integer_embedding or (spec.holds_counts and not spec.features),
        "mean_subtraction": is_normalized,
        "one_scale": len(_scales(spec)) == 1,
    }


def _context(plan: Plan, use: dict[str, bool]) -> dict[str, object]:
    spec = plan.spec
    counts = "int32_t" if use["magnitude"] else "int16_t"
    if plan.encoder:
        row_size, unscaled = plan.encoder.graph.output.size, f"{plan.encoder.name}_output_t"
    else:
        row_size = math.prod(frame_shape(spec)) if use["camera"] else len(channel_columns(spec))
        unscaled = counts if use["integer_values"] else "float"
    value = counts if use["features"] else f"{plan.model.name}_input_t"
    return {
        "spec": spec,
        "use": use,
        "types": {"value": value, "unscaled": unscaled},
        "samples": sample_columns(spec),
        "frame": use["camera"] and frame_shape(spec),
        "levels": use["camera"] and _levels(plan),
        "trigger": use["activity"] and _trigger(spec),
        "row_size": row_size,
        "block_size": block_size(spec),
        "features": {name: FEATURES[name] for name in spec.features},
        "bands": band_bins(spec),
        "circle": use["spectrum"] and _circle(spec),
        "columns": input_columns(spec),
        "scales": _scales(spec),
        "input_limits": use["quantized_input"] and np.iinfo(plan.model.graph.input.dtype),
        "label_names": label_names(spec.labels),
        "thresholds": thresholds(spec),
        "in_samples": partial(in_samples, spec),
    }


def label_names(labels: tuple[str, ...]) -> list[str]:
    """Each label as the end of a C name, with its index added if it would clash or be empty."""
    names = ["COUNT"]
    for index, label in enumerate(labels):
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        name = "_".join(re.findall("[A-Z0-9]+", plain.upper())) or str(index)
        while name in names:
            name += f"_{index}"
        names.append(name)
    return names[1:]


def _scales(spec: Spec) -> list[tuple[str, float, float, float]]:
    """The name, unit, mean and std of each value, or one row for all."""
    columns = input_columns(spec)
    if is_camera(spec) or not (spec.normalize or len({column.unit for column in columns}) > 1):
        return [("every value", columns[0].unit, 0, 1)]
    pairs = zip(columns, *normalization(spec), strict=True)
    return [(column.name, column.unit, mean, std) for column, mean, std in pairs]


def _trigger(spec: Spec) -> dict[str, object]:
    assert spec.capture_trigger
    weights = trigger_weights(spec)
    # Weights round down and a threshold up, so that a sum that equals it never passes.
    step = weights.max() / 2**30 if spec.holds_counts else 1

    def as_activity(threshold: float) -> str:
        return (
            f"UINT64_C({math.ceil(threshold / step)})" if spec.holds_counts else c_float(threshold)
        )

    return {
        "before": spec.capture_trigger.before,
        "weights": (weights / step).astype(np.int64).tolist(),
        "as_activity": as_activity,
    }


def _levels(plan: Plan) -> dict[str, Array]:
    greys = np.arange(256)[:, None].repeat(3, 1)
    stored = quantize((plan.encoder or plan.model).graph.input, pixel_values(plan.spec, greys))
    return {"red": stored[::8, 0], "green": stored[::4, 1], "blue": stored[::8, 2]}


def _has_few_bins(spec: Spec) -> bool:
    """Whether it is cheaper to work out each bin on its own than to transform the whole."""
    size = spec.window.size
    halvings = (size & -size).bit_length() - 1
    kinds = {FEATURES[name].per for name in spec.features if "spectrum" in FEATURES[name].needs}
    bins = sum(map(len, band_bins(spec)))
    return kinds == {"band"} and bins < (size >> halvings) / 2 + 2 * halvings


def _circle(spec: Spec) -> Array:
    """Rounded to 30 bits even as floats, so that no machine's last bits show."""
    angles = np.arange(spec.window.size) * math.tau / spec.window.size
    points: Array = np.rint(np.stack([np.cos(angles), np.sin(angles)], -1) * 2**30).astype(np.int64)
    return points / 2**30 if spec.chip.target.has_fpu else points
