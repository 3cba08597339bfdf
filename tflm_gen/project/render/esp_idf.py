"""The ESP-IDF project around the pipeline: its firmware, the user's component, and main."""

from tflm_gen.pipeline.chips import FLASH_SIZES_MB
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import File, Files, Role, under
from tflm_gen.project.render.firmware import (
    common_firmware,
    idf_header,
    kconfig_defaults,
    stack_bytes,
)
from tflm_gen.project.render.parts import project_printer
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.wokwi import diagram

_PORT = (
    *("include/tg_firmware.h.j2", "idf/tg_start.c.j2", "idf/tg_terminal.c"),
    *("Kconfig.j2", "idf_component.yml.j2"),
)
_BUILT_IN_TABLES_KB = {
    "SINGLE_APP": 1024,
    "SINGLE_APP_LARGE": 1500,
    "TWO_OTA": 1024,
    "TWO_OTA_LARGE": 1700,
}
"""The size of the application's partition in each of ESP-IDF's own tables."""


def application_files(plan: Plan) -> Files:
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
        return files | under("main", main | _idf_header(printer, plan, context))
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


def arranged(plan: Plan, files: Files) -> Files:
    """Leaves the files where they are, since they are printed as ESP-IDF components."""
    return files


def usage(plan: Plan) -> dict[str, str]:
    printer = Printer(plan.spec.name)
    return {
        part: printer.text(f"firmware/project/{part}.md.j2", plan=plan, spec=plan.spec)
        for part in ("build", "paths")
    }


def _memory_context(plan: Plan) -> dict[str, object]:
    partition_kb = plan.budget.app_partition_bytes // 1024
    slots = 2 if plan.spec.ota else 1
    knows_flash = plan.spec.flash_mb or plan.spec.preset
    return {
        "spec": plan.spec,
        "chip": plan.spec.chip,
        "budget": plan.budget,
        "is_octal": plan.spec.has_octal_psram,
        "takes_uart_pins": plan.spec.sensor and plan.pipeline.takes_uart_pins,
        "stacks": stack_bytes(plan),
        "partition_kb": partition_kb,
        "small_tables": [
            name for name, kb in _BUILT_IN_TABLES_KB.items() if kb < partition_kb or plan.spec.ota
        ],
        "small_flashes": [mb for mb in FLASH_SIZES_MB if mb * 1024 <= slots * partition_kb],
        "large_flashes": [mb for mb in FLASH_SIZES_MB if knows_flash and mb > plan.budget.flash_mb],
        "psram_mb": plan.spec.psram_size_mb,
    }


def _idf_header(printer: Printer, plan: Plan, context: dict[str, object]) -> Files:
    settings = printer.text("firmware/idf/tg_settings.h.j2", **context)
    return idf_header(printer, plan, settings)


def _component(printer: Printer, plan: Plan, memory: dict[str, object]) -> Files:
    use = printer.switches
    # Kconfig leaves an option undefined when it is off.
    off = {name: "0" for name, value in kconfig_defaults(printer, plan).items() if value == "y"}
    common = common_firmware(printer, plan, off)
    files = common.files
    context = memory | {
        "starts": common.starts,
        "stops": common.stops,
        "public_headers": common.public_headers,
        "menus": [files.pop(path).text for path in list(files) if path.endswith(".Kconfig")],
        "dependencies": [each for device in plan.devices for each in device.dependencies],
    }
    for template in _PORT:
        files |= printer.file(f"firmware/{template}", **context)
    files |= _idf_header(printer, plan, context)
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
