"""Builds a plan's pipeline and models for the emulator."""

from dataclasses import dataclass

from tflm_gen.emulator.compiler import Image, build_image
from tflm_gen.engines.compiled.engine import CompiledDeployment
from tflm_gen.output.scratch import scratch_folder
from tflm_gen.plan.plan import Plan, PlannedModel
from tflm_gen.render.compiled import component_files
from tflm_gen.render.files import Files, under
from tflm_gen.render.model_interface import interface_files
from tflm_gen.render.pipeline import pipeline_files
from tflm_gen.render.printer import Printer


@dataclass(frozen=True)
class Program:
    isa: str
    image: Image


def build_program(plan: Plan) -> Program:
    """esp-tflite-micro's source is not at hand, so under `tflm` the models do nothing."""
    chip = plan.spec.chip
    files = pipeline_files(plan) if plan.spec.sensor else {}
    for model in plan.models:
        files |= under(model.name, _model_files(model))
    isa = chip.isa if chip.isa != "xtensa" else "rv32imafc" if chip.has_fpu else "rv32imac"
    return Program(isa, _build(files, isa))


def _model_files(model: PlannedModel) -> Files:
    if isinstance(model.deployment, CompiledDeployment):
        return component_files(model.name, model.deployment, "static")
    printer = Printer(model.name)
    return interface_files(printer, model.graph) | printer.file("profile/tg_stand_in.c.j2")


def _build(files: Files, isa: str) -> Image:
    with scratch_folder(files) as folder:
        return build_image(sorted(folder.rglob("*.c")), sorted(folder.rglob("include")), isa)
