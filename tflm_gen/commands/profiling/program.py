"""Builds a plan's pipeline and models for the emulator."""

from dataclasses import dataclass

from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.render.compiled import component_files
from tflm_gen.project.render.files import Files, under
from tflm_gen.project.render.model_interface import interface_files
from tflm_gen.project.render.pipeline import pipeline_files
from tflm_gen.project.render.printer import Printer
from tflm_gen.verify.emulator.compiler import Image, build_image


@dataclass(frozen=True)
class EmulatedProgram:
    isa: str
    image: Image


def build_program(plan: Plan) -> EmulatedProgram:
    """esp-tflite-micro's source is not at hand, so under `tflm` the models do nothing."""
    chip = plan.spec.chip
    files = pipeline_files(plan) if plan.spec.sensor else {}
    for model in plan.models:
        files |= under(model.name, _model_files(model))
    isa = chip.isa if chip.isa != "xtensa" else "rv32imafc" if chip.has_fpu else "rv32imac"
    return EmulatedProgram(isa, _build(files, isa))


def _model_files(model: PlannedModel) -> Files:
    if isinstance(model.deployment, CompiledDeployment):
        return component_files(model.name, model.deployment, "static")
    printer = Printer(model.name)
    return interface_files(printer, model.graph) | printer.file("profile/tg_stand_in.c.j2")


def _build(files: Files, isa: str) -> Image:
    with scratch_folder(files) as folder:
        return build_image(sorted(folder.rglob("*.c")), sorted(folder.rglob("include")), isa)
