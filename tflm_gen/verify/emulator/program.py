"""Builds components for the emulator as the spec's framework would for the chip."""

from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files
from tflm_gen.project.render.firmware import renderer
from tflm_gen.project.render.printer import Printer
from tflm_gen.verify.emulator.emulator import Emulator
from tflm_gen.verify.emulator.loading import load_folder


def load_program(plan: Plan, components: Files, isa: str) -> Emulator:
    files, flags = renderer(plan).arranged(plan, components), plan.spec.platform.flags
    if "-fstack-protector" in flags:
        files |= Printer(plan.spec.name).file("profile/stack_guard.c")
    with scratch_folder(files) as folder:
        return load_folder(folder, isa, flags)
