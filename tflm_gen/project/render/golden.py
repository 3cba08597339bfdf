"""The golden tests: a component that also runs on the chip, and a CMake project for the host."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.pipeline import pipeline_switches
from tflm_gen.project.render.printer import Printer
from tflm_gen.reference.columns import input_columns, is_camera
from tflm_gen.verify.golden.cases import ModelGolden, has_state
from tflm_gen.verify.golden.streams import GoldenStream, checked_stride
from tflm_gen.verify.golden.vectors import Golden, PipelineGolden

_FEATURE_TOLERANCE = 1e-5  # of full scale


def golden_files(plan: Plan, golden: Golden) -> Files:
    name, replays = plan.spec.name, plan.spec.engine == "tflm"
    use = dict.fromkeys(("counts", "encoder", "features", "pipeline"), False) | {"tflm": replays}
    if golden.pipeline:
        use |= pipeline_switches(plan) | {"pipeline": True, "clips": bool(golden.pipeline.clips)}
    printer = Printer(name, use)
    files = {
        **printer.file("golden/include/tg_golden.h"),
        **printer.file("golden/tg_golden_report.h"),
        **printer.file("golden/tg_golden.c"),
        **(_pipeline_files(printer, plan, golden.pipeline) if golden.pipeline else {}),
    }
    for model in golden.models:
        files |= _model_files(name, model, replays)
    models = [model.name for model in plan.models]
    pipeline = [f"{name}_pipeline"] if golden.pipeline else []
    sources = [path for path in files if path.endswith(".c")]
    files |= printer.file("golden/CMakeLists.txt.j2", sources=sources, requires=models + pipeline)

    built = [*([] if replays else models), *pipeline, f"{name}_golden"]
    replayed = models if replays else []
    host = printer.file("golden/test/main.c")
    host |= printer.file("golden/test/CMakeLists.txt.j2", built=built, replayed=replayed)
    for model_name in replayed:
        host |= Printer(model_name).file("golden/test/tg_replay.c")
    return under(f"components/{name}_golden", files) | host


def _model_files(project: str, golden: ModelGolden, replays: bool) -> Files:
    graph = golden.model.graph
    use = {"state": has_state(graph), "mixtures": golden.mixtures.count > 0}
    use["tolerances"] = graph.output.dtype == "float32"
    printer = Printer(golden.model.name, use)
    quantization = [float(x.flat[0]) for t in (graph.input, graph.output) for x in t.affine()]
    return {
        **printer.file("golden/model/tg_check.h.j2", "tg_check.h", replays=replays, use=use),
        **printer.file("golden/model/tg_check.c", "tg_check.c"),
        **printer.file("golden/model/tg_probes.c.j2", "tg_probes.c", Role.DATA, golden=golden),
        **printer.file(
            "golden/model/tg_expected.c.j2",
            "tg_expected.c",
            Role.DATA,
            golden=golden,
            use=use,
            project=project,
            quantization=quantization,
            per_line=_per_line,
        ),
    }


def _pipeline_files(printer: Printer, plan: Plan, golden: PipelineGolden) -> Files:
    context = {"golden": golden, "use": printer.switches, "per_line": _per_line}
    return {
        **printer.file("golden/tg_golden_data.h"),
        **printer.file("golden/tg_golden_pipeline.c"),
        **printer.file("golden/tg_golden_samples.c.j2", "", Role.DATA, **context),
        **printer.file(
            "golden/tg_golden_expected.c.j2", "", Role.DATA, **context, **_tables(plan, golden)
        ),
    }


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
        found = _boundaries(vector.doubts, stride) if vector and tensor.dtype != "float32" else []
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
        "feature_tolerances": [_FEATURE_TOLERANCE * c.full_scale for c in input_columns(spec)],
        "boundaries": boundaries,
        "input_tolerances": _column_tolerances(plan, golden),
        "tolerance_run": spec.window.size if spec.window.channels_first else 1,
        "outputs": np.concatenate([stream.outputs for stream in golden.streams]),
    }


def _boundaries(steps: Array, stride: int) -> list[tuple[int, int]]:
    return [(int(index), steps[index]) for index in np.flatnonzero(steps) if index % stride == 0]


def _column_tolerances(plan: Plan, golden: PipelineGolden) -> list[float]:
    """For each channel or feature of a float input, the most that any of its values may be off."""
    spec = plan.spec
    doubts = np.array([stream.vector.doubts for stream in golden.streams if stream.vector])
    count = 1 if is_camera(spec) else len(input_columns(spec))
    run = spec.window.size if spec.window.channels_first else 1
    worst = doubts.reshape(-1, count, run).max((0, 2), initial=0)
    return [float(f"{doubt:.2g}") for doubt in worst]


def _per_line(rows: Array) -> int:
    """A row a line, where it fits."""
    return rows.shape[1] if rows.shape[1] <= 8 else 0
