"""The component between a sample and an event."""

from collections.abc import Iterator
from itertools import zip_longest

from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stage import Stage
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.constants import definition
from tflm_gen.project.render.files import Files
from tflm_gen.project.render.parts import part_sources
from tflm_gen.project.render.printer import Printer


def pipeline_component(printer: Printer, plan: Plan) -> Files:
    """The pipeline's files, but for its internal headers of constants."""
    pipeline = plan.pipeline
    per_sample, per_window = pipeline.chip_stages()
    fit = [pipeline.window.fit] if pipeline.window.fit else []
    stages = part_sources(printer, "pipeline", [*per_sample, *fit, *per_window])
    others = filter(None, (pipeline.window, pipeline.decision, pipeline.calibration))
    files = stages.files | part_sources(printer, "pipeline", others).files
    pushing = _calls(pipeline, per_sample, "sample", "tg_window_next_row()", "tg_window_store({})")
    model_input = (
        "tg_model_mantissas()" if plan.model.deployment.input_exponents else "tg_model_input()"
    )
    rows = "(const tg_value_t *)tg_window.rows" if per_window == [pipeline.scaling] else ""
    filling = [f"tg_{each.function}()" for each in fit]
    filling += _calls(pipeline, per_window, rows, model_input, f"tg_window_copy({model_input})")
    is_scaled = pipeline.scaling in per_sample
    zeros = (
        "tg_scaling_apply(zeros, tg_window_next_row())" if is_scaled else "tg_window_store(zeros)"
    )
    public = (c for part in (pipeline.source, *pipeline.signal_parts) for c in part.constants())
    context = {
        "constants": [definition(printer, each) for each in public if each.is_public],
        "hooks": stages.hooks,
        "declarations": stages.declarations.values(),
        "models": [model.name for model in plan.models],
        "buffered": pipeline.buffered,
        "zero_row": pipeline.scaling.source if is_scaled else pipeline.window.row,
        "store_zeros": printer.renamed(zeros),
        "per_sample": map(printer.renamed, pushing),
        "per_window": map(printer.renamed, filling),
    }
    for template in ("include/tg_pipeline.h.j2", "include/tg_stages.h.j2", "tg_pipeline.c.j2"):
        files |= printer.file(f"pipeline/{template}", **context)
    sources = sorted(path for path in files if path.endswith(".c"))
    return files | printer.file("pipeline/CMakeLists.txt.j2", sources=sources, **context)


def _calls(
    pipeline: Pipeline, stages: list[Stage], source: str, end: str, copy: str
) -> Iterator[str]:
    """The calls from `source` through the stages to `end`, which `copy` writes if no stage does."""
    for stage, following in zip_longest(stages, stages[1:]):
        output = stage.output_buffer or (following.input_buffer if following else end)
        output = f"{stage.name}_output" if stage in pipeline.buffered else output
        arguments = (source * (not stage.input_buffer), output * (not stage.output_buffer))
        yield f"tg_{stage.function}({', '.join(filter(None, arguments))})"
        source = output
    if source != end:
        yield copy.format(source)
