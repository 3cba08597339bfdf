"""Builds a plan's pipeline and models for the emulator."""

from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.compiled.int8.dot_convolution import uses_mac16
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.render.compiled import component_files
from tflm_gen.project.render.files import Files, under
from tflm_gen.project.render.model_interface import interface_files
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.program import program_files
from tflm_gen.verify.emulator.emulator import Emulator
from tflm_gen.verify.emulator.program import load_program


def is_modelled(plan: Plan, isa: str) -> bool:
    """Whether the models' cost comes from the cost model, since their code cannot run on `isa`."""
    programs = (x.program for x in plan.deployments if isinstance(x, CompiledDeployment))
    has_assembly = any(x.routines or uses_mac16(x) for x in programs)
    return plan.spec.engine == "tflm" or (has_assembly and isa != plan.spec.chip.target.name)


def build_program(plan: Plan, isa: str) -> Emulator:
    """Links the pipeline and models. Models that are not counted are empty stand-ins."""
    files = program_files(plan, {})
    for model in plan.models:
        files |= under(f"components/{model.name}", _model_files(model, is_modelled(plan, isa)))
    return load_program(plan, files, isa)


def _model_files(model: PlannedModel, is_left_out: bool) -> Files:
    if isinstance(model.deployment, CompiledDeployment) and not is_left_out:
        return component_files(model.name, model.deployment, "static")
    printer = Printer(model.name)
    return interface_files(printer, model.deployment) | printer.file("profile/tg_stand_in.c.j2")
