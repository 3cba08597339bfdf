"""The firmware around the pipeline, as far as it is the same under every framework."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role
from tflm_gen.project.render.parts import part_sources
from tflm_gen.project.render.printer import Printer

_CORE = (
    *("tg_port.h.j2", "include/tg_status.h", "tg_sampling.c.j2", "tg_feed.c", "tg_console.c"),
    *("tg_recognition.c.j2", "tg_report.c.j2", "idf/tg_tasks.c"),
)


class FrameworkRenderer(Protocol):
    """The module that prints a framework's files."""

    def application_files(self, plan: Plan) -> Files:
        """The firmware, whatever starts it, and the files that build them."""

    def arranged(self, plan: Plan, files: Files) -> Files:
        """The finished files of ESP-IDF's components and around them, as the framework has them."""

    def usage(self, plan: Plan) -> dict[str, str]:
        """For the README: how to `build`, and what `paths` there are."""


def renderer(plan: Plan) -> FrameworkRenderer:
    return cast(FrameworkRenderer, import_module(f"{__package__}.{plan.spec.platform.module}"))


def firmware_files(plan: Plan) -> Files:
    return renderer(plan).application_files(plan)


@dataclass(frozen=True)
class CommonFirmware:
    files: Files
    """The portable C, the parts' own, and the tasks and pins, for which all use ESP-IDF."""
    starts: list[str]
    """The functions of the parts' C under idf/ that run at the start."""
    stops: list[str]
    """Those that undo them, in the order of a stop."""
    public_headers: list[str]


def kconfig_defaults(printer: Printer, plan: Plan) -> dict[str, str]:
    """The firmware's own settings, each with its default as Kconfig spells it."""
    menu = printer.text("firmware/Kconfig.j2", spec=plan.spec, menus=())
    return dict(re.findall(r"config (\w+)\n(?:.+\n)*? +default (.*)", menu))


def common_firmware(printer: Printer, plan: Plan, settings: dict[str, str]) -> CommonFirmware:
    """`settings` are the values of those that sdkconfig.h leaves undefined."""
    pipeline = plan.pipeline
    sensor, sinks, own = (
        part_sources(printer, "firmware", parts)
        for parts in ([pipeline.source], pipeline.sinks, pipeline.controls)
    )
    files = sensor.files | sinks.files | own.files
    declared = sensor.declarations | sinks.declarations | own.declarations
    headers = [path.removeprefix("include/") for path in files if path.startswith("include/")]
    starts = sensor.hooks["start"] + sinks.hooks["start"] + own.hooks["start"]
    undoing = [f"{name.removesuffix('start')}stop" for name in reversed(starts)]
    stops = [name for name in undoing if name in declared]
    for hooks in (sensor.hooks, sinks.hooks):
        hooks["stop"] = [name for name in hooks["stop"] if name not in stops]
    called = [
        *(name for hook in ("poll", "stop") for name in sensor.hooks[hook]),
        *(name for hook in ("send", "poll", "stop", "dropped") for name in sinks.hooks[hook]),
    ]
    if layers := pipeline.power.layers:
        sensor.hooks["poll"] = [printer.renamed(f"tg_{layers[-1]}_poll")]
    context = {
        "spec": plan.spec,
        "settings": settings,
        "heap_models": [
            model.name
            for model, placement in zip(plan.models, plan.budget.placements, strict=True)
            if placement != "static"
        ],
        "sensor": sensor.hooks,
        "sinks": sinks.hooks,
        "declarations": [declared[name] for name in called],
    }
    for template in (*_CORE, *["idf/tg_pins.c"] * bool(printer.switches["pins"])):
        files |= printer.file(f"firmware/{template}", **context)
    return CommonFirmware(files, starts, stops, headers)


def idf_header(printer: Printer, plan: Plan, framework: str = "") -> Files:
    """`framework` is the lines that the framework adds."""
    return printer.file(
        "firmware/idf/tg_idf.h.j2",
        "idf/tg_idf.h" if plan.spec.sensor else "tg_idf.h",
        Role.SUMMARY,
        framework=framework,
        stacks=stack_bytes(plan),
        arena_bytes=sum(model.deployment.arena_bytes for model in plan.models),
    )


def wiring(plan: Plan) -> list[tuple[str, str]]:
    """Signals, and what each is connected to."""
    levels = {None: "", False: ", held low", True: ", held high"}
    return [
        (each.signal, f"GPIO {each.pin}{levels[each.start_level] * (each.key == ('board',))}")
        for each in (plan.pipeline.connections if plan.spec.sensor else ())
    ]


def stack_bytes(plan: Plan) -> dict[str, int]:
    """Each task's stack. tests/firmware/test_stacks.py holds these to the compiler's figures."""
    # Only the tflm engine has layers whose stack grows with their width.
    extra = max(getattr(model.deployment, "extra_stack_bytes", 0) for model in plan.models)
    stacks = {"recognition": (4096 if plan.spec.engine == "compiled" else 8192) + extra}
    return stacks | {k: v for device in plan.devices for k, v in device.stack_bytes.items()}
