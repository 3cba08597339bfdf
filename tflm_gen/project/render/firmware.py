"""The ESP-IDF project around the pipeline: its firmware, the user's component, and main."""

from tflm_gen.pipeline.chips import FLASH_SIZES_MB
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import File, Files, Role, under
from tflm_gen.project.render.parts import part_sources, project_printer
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.wokwi import diagram

_CORE = (
    *("include/tg_firmware.h.j2", "tg_port.h", "tg_app.h.j2", "tg_app.c.j2", "tg_feed.c"),
    *("tg_console.c", "idf/tg_idf.h.j2", "idf/tg_tasks.c.j2", "idf/tg_terminal.c"),
    *("Kconfig.j2", "idf_component.yml.j2"),
)


_BUILT_IN_TABLES_KB = {
    "SINGLE_APP": 1024,
    "SINGLE_APP_LARGE": 1500,
    "TWO_OTA": 1024,
    "TWO_OTA_LARGE": 1700,
}
"""The size of the application's partition in each of ESP-IDF's own tables."""


def firmware_files(plan: Plan) -> Files:
    spec = plan.spec
    printer = project_printer(plan)
    context = _memory_context(plan)

    def printed(*templates: str, role: Role = Role.LOGIC) -> Files:
        """Prints templates, leaving the first folder out of each one's path."""
        files: Files = {}
        for template in templates:
            path = template.split("/", 1)[-1].removesuffix(".j2")
            files |= printer.file(f"firmware/{template}", path, role, **context)
        return files

    main = printed("main/main.c", "main/CMakeLists.txt.j2")
    main |= printed("main/tg_board_check.h.j2", role=Role.SUMMARY)
    files = {
        **printed("project/CMakeLists.txt.j2"),
        **printed("project/sdkconfig.defaults.j2", "project/partitions.csv.j2", role=Role.SUMMARY),
        **printed("project/sdkconfig.user", role=Role.USER),
    }
    if not spec.sensor:
        return files | under("main", main | printed("idf/tg_idf.h.j2", role=Role.SUMMARY))
    user = printed("user/include/tg_user.h") | printed(
        "user/tg_user.c", "user/CMakeLists.txt", "user/idf_component.yml", role=Role.USER
    )
    if plan.pipeline.source.wokwi_part:
        files |= printed("project/wokwi.toml.j2") | {
            "diagram.json": File(diagram(plan.pipeline, plan.budget.flash_mb))
        }
    return {
        **files,
        **under("main", main),
        **under(f"components/{spec.name}_firmware", _component(printer, plan, context)),
        **under(f"components/{spec.name}_user", user),
    }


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


def _memory_context(plan: Plan) -> dict[str, object]:
    partition_kb = plan.budget.app_partition_bytes // 1024
    knows_flash = plan.spec.flash_mb or plan.spec.preset
    return {
        "spec": plan.spec,
        "chip": plan.spec.chip,
        "budget": plan.budget,
        "is_octal": plan.spec.has_octal_psram,
        "takes_uart_pins": plan.spec.sensor and plan.pipeline.takes_uart_pins,
        "arena_bytes": sum(model.deployment.arena_bytes for model in plan.models),
        "stacks": stack_bytes(plan),
        "partition_kb": partition_kb,
        "small_tables": [name for name, kb in _BUILT_IN_TABLES_KB.items() if kb < partition_kb],
        "small_flashes": [mb for mb in FLASH_SIZES_MB if mb * 1024 <= partition_kb],
        "large_flashes": [mb for mb in FLASH_SIZES_MB if knows_flash and mb > plan.budget.flash_mb],
        "psram_mb": plan.spec.psram_size_mb,
    }


def _component(printer: Printer, plan: Plan, memory: dict[str, object]) -> Files:
    use, pipeline = printer.switches, plan.pipeline
    sensor, sinks, own = (
        part_sources(printer, "firmware", parts)
        for parts in ([pipeline.source], pipeline.sinks, pipeline.controls)
    )
    files = sensor.files | sinks.files | own.files
    called = [
        *sensor.hooks["poll"],
        *sinks.hooks["send"],
        *sinks.hooks["poll"],
        *sinks.hooks["dropped"],
    ]
    context = memory | {
        "sensor": sensor.hooks,
        "sinks": sinks.hooks,
        "starts": sensor.hooks["start"] + sinks.hooks["start"],
        "declarations": [(sensor.declarations | sinks.declarations)[name] for name in called],
        "public_headers": [p.removeprefix("include/") for p in files if p.startswith("include/")],
        "menus": [files.pop(path).text for path in list(files) if path.endswith(".Kconfig")],
        "dependencies": [each for device in plan.devices for each in device.dependencies],
    }
    for template in (*_CORE, *["idf/tg_pins.c"] * bool(use["pins"])):
        role = Role.SUMMARY if template == "idf/tg_idf.h.j2" else Role.LOGIC
        files |= printer.file(f"firmware/{template}", "", role, **context)
    optional = {
        "esp_driver_usb_serial_jtag": use["usb"],
        "esp_driver_gpio": use["pins"],
        "esp_psram": plan.budget.uses_psram,
    }
    requirements = {"esp_timer", "esp_driver_uart", "vfs", *filter(optional.get, optional)}
    requirements.update(name for device in plan.devices for name in device.requires)
    sources = sorted(path for path in files if path.endswith(".c"))
    return files | printer.file(
        "firmware/CMakeLists.txt.j2", sources=sources, requirements=sorted(requirements)
    )
