"""The golden tests: a component that also runs on the chip, and a CMake project for the host."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.parts import project_printer
from tflm_gen.project.render.printer import Printer
from tflm_gen.verify.golden.cases import ModelGolden, has_variables
from tflm_gen.verify.golden.quick import quick_tests
from tflm_gen.verify.golden.streams import GoldenStream, checked_stride
from tflm_gen.verify.golden.vectors import Golden, PipelineGolden

_FEATURE_TOLERANCE = 1e-5  # of full scale


def golden_files(plan: Plan, golden: Golden) -> Files:
    name, printer = plan.spec.name, project_printer(plan)
    models = [(model, _model_printer(printer, model)) for model in golden.models]
    files = printer.file("golden/include/tg_golden.h")
    context: dict[str, object] = {"project": name, "per_line": _per_line, "groups": ["model"]}
    if golden.pipeline:
        files |= printer.file("golden/tg_golden_pipeline.c")
        quick = quick_tests(plan, golden).chosen
        context |= _tables(plan, golden.pipeline) | {"quick": quick, "groups": list(quick)}
    for template, section, role in (
        ("golden.c", "check.c", Role.LOGIC),
        ("golden_checks.h", "check.h", Role.LOGIC),
        ("golden_inputs.c", "probes.c", Role.DATA),
        ("golden_expected.c", "expected.c", Role.DATA),
    ):
        sections = [
            own.text(f"golden/model/tg_{section}.j2", golden=model, **context)
            for model, own in models
        ]
        files |= printer.file(
            f"golden/tg_{template}.j2",
            "",
            role,
            golden=golden.pipeline,
            models=sections,
            **context,
        )

    names = [model.name for model in plan.models]
    pipeline = [f"{name}_pipeline"] if golden.pipeline else []
    sources = [path for path in files if path.endswith(".c")]
    files |= printer.file("golden/CMakeLists.txt.j2", sources=sources, requires=names + pipeline)
    built, replayed = ([], names) if plan.spec.engine == "tflm" else (names, [])
    host = printer.file(
        "golden/test/CMakeLists.txt.j2",
        built=[*built, *pipeline, f"{name}_golden"],
        replayed=replayed,
    )
    for model_name in replayed:
        host |= Printer(model_name).file("golden/test/tg_replay.c.j2", project=name)
    return under(f"components/{name}_golden", files) | host


def _model_printer(printer: Printer, golden: ModelGolden) -> Printer:
    graph = golden.model.graph
    own = {"state": has_variables(graph), "mixtures": golden.mixtures.count}
    own["quantized_output"] = graph.output.dtype != "float32"
    return Printer(golden.model.name, {**printer.switches, **own})


@dataclass(frozen=True)
class _Offsets:
    """Where a stream's part of each table starts."""

    window: int
    input: int
    feature: int
    boundary: int
    boundary_count: int


def _tables(plan: Plan, golden: PipelineGolden) -> dict[str, object]:
    spec, tensor = plan.spec, plan.model.graph.input
    stride = checked_stride(tensor.size)
    streams: list[tuple[GoldenStream, _Offsets]] = []
    inputs: list[float] = []
    features: list[float] = []
    boundaries: list[tuple[int, int]] = []
    windows = 0
    for stream in golden.streams:
        vector = stream.vector
        found = (
            _boundaries(vector.error_bounds, stride) if vector and tensor.dtype != "float32" else []
        )
        places = _Offsets(windows, len(inputs), len(features), len(boundaries), len(found))
        streams.append((stream, places))
        windows += len(stream.ends)
        boundaries += found
        if vector:
            inputs += vector.input[::stride].tolist()
            features += vector.features.tolist()
    return {
        "streams": streams,
        "inputs": inputs or [0],
        "input_stride": stride,
        "pixel_stride": checked_stride(golden.pixels.size),
        "features": features or [0],
        "feature_tolerances": _feature_tolerances(plan, golden),
        "boundaries": boundaries,
        "input_tolerances": _column_tolerances(plan, golden),
        "tolerance_run": spec.window.size if spec.window.channels_first else 1,
        "outputs": np.concatenate([stream.outputs for stream in golden.streams]),
    }


def _boundaries(steps: Array, stride: int) -> list[tuple[int, int]]:
    """The checked inputs that lie on a rounding boundary, with the steps that each may be off."""
    return [(int(index), steps[index]) for index in np.flatnonzero(steps) if index % stride == 0]


def _feature_tolerances(plan: Plan, golden: PipelineGolden) -> list[float]:
    """Each feature's tolerance: a fraction of full scale, or else its stage's error bound."""
    if plan.spec.features:
        return [_FEATURE_TOLERANCE * c.full_scale for c in plan.pipeline.scaling.source.columns]
    errors = [stream.vector.feature_errors for stream in golden.streams if stream.vector]
    return [float(f"{bound:.2g}") for bound in np.max(errors, 0)] if errors else [0]


def _column_tolerances(plan: Plan, golden: PipelineGolden) -> list[float]:
    """For each channel or feature of a float input, the most that any of its values may be off."""
    spec = plan.spec
    error_bounds = np.array(
        [stream.vector.error_bounds for stream in golden.streams if stream.vector]
    )
    count = 1 if plan.pipeline.sample.pixels else plan.pipeline.scaling.source.size
    run = spec.window.size if spec.window.channels_first else 1
    worst = error_bounds.reshape(-1, count, run).max((0, 2), initial=0)
    return [float(f"{bound:.2g}") for bound in worst]


def _per_line(rows: Array) -> int:
    """How many values of a table to print on a line: one row, or 0 to let the printer choose."""
    return rows.shape[1] if rows.shape[1] <= 8 else 0
