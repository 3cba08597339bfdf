"""Builds components for the emulator as the spec's framework would for the chip."""

from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files
from tflm_gen.project.render.firmware import renderer
from tflm_gen.project.render.printer import Printer
from tflm_gen.verify.emulator.compiler import Image, build_image


def program_image(plan: Plan, components: Files) -> Image:
    files, flags = renderer(plan).arranged(plan, components), plan.spec.platform.flags
    if "-fstack-protector" in flags:
        files |= Printer(plan.spec.name).file("profile/stack_guard.c")
    with scratch_folder(files) as folder:
        sources, includes = sorted(folder.rglob("*.c")), sorted(folder.rglob("include"))
        return build_image(sources, includes, plan.spec.chip.target.isa, flags)
