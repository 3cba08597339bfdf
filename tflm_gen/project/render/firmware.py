"""The ESP-IDF project around the pipeline: its firmware, the user's component, and main."""

from tflm_gen.pipeline.chips import FLASH_SIZES_MB
from tflm_gen.pipeline.motion import MOTION_SENSORS
from tflm_gen.pipeline.oldspec import wiring as hardware
from tflm_gen.pipeline.oldspec.capture import capture_format
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.pipeline.oldspec.sensor import Sensor
from tflm_gen.project.plan import Plan
from tflm_gen.project.render import firmware_settings as settings
from tflm_gen.project.render.files import File, Files, Role, under
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.wokwi import diagram
from tflm_gen.reference.columns import frame_shape

_ALWAYS = (
    "include/tg_firmware.h tg_port.h tg_spec.h.j2 tg_spec.c.j2 tg_app.h tg_app.c tg_feed.h "
    "tg_feed.c tg_console.c tg_sinks.c idf/tg_idf.h idf/tg_tasks.c idf/tg_terminal.c "
    "Kconfig.j2 idf_component.yml"
)
_OPTIONAL = {
    "imu": "tg_driver.h tg_imu.c idf/tg_i2c.c",
    "bmi270": "tg_bmi270.c",
    "mpu6050": "tg_mpu6050.c",
    "camera": "tg_camera.c idf/tg_esp_camera.c",
    "serial": "tg_number.h tg_number.c",
    "collection": "tg_collect.c",
    "button": "tg_button.c",
    "pins": "idf/tg_pins.c",
    "mqtt": "idf/tg_wifi.c idf/tg_mqtt.c",
}
"""The templates that each switch adds."""

_REQUIREMENTS = {
    "sensor": "esp_timer esp_driver_uart vfs",
    "usb": "esp_driver_usb_serial_jtag",
    "pins": "esp_driver_gpio",
    "psram": "esp_psram",
    "mqtt": "esp_event esp_netif esp_wifi lwip mbedtls mqtt nvs_flash tcp_transport",
}

_BUILT_IN_TABLES_KB = {
    "SINGLE_APP": 1024,
    "SINGLE_APP_LARGE": 1500,
    "TWO_OTA": 1024,
    "TWO_OTA_LARGE": 1700,
}
"""The size of the application's partition in each of ESP-IDF's own tables."""


def firmware_files(plan: Plan) -> Files:
    spec = plan.spec
    printer = Printer(spec.name, _switches(plan))
    context = _memory_context(plan)

    def printed(*templates: str, role: Role = Role.LOGIC) -> Files:
        """Each lies in a folder named for where it goes, which is left out of its path."""
        files: Files = {}
        for template in templates:
            path = template.split("/", 1)[-1].removesuffix(".j2")
            files |= printer.file(f"firmware/{template}", path, role, **context)
        return files

    sizes = printed("tg_sizes.h.j2", role=Role.SUMMARY)
    check = printed("idf/tg_sdkconfig_check.h.j2", role=Role.SUMMARY)
    main = printed("main/main.c", "main/CMakeLists.txt.j2")
    main |= printed("main/tg_board_check.h.j2", role=Role.SUMMARY)
    files = {
        **printed("project/CMakeLists.txt.j2"),
        **printed("project/sdkconfig.defaults.j2", "project/partitions.csv.j2", role=Role.SUMMARY),
        **printed("project/sdkconfig.user", role=Role.USER),
    }
    if not spec.sensor:
        return files | under("main", main | sizes | check)
    firmware = _component(printer, spec, spec.sensor) | sizes | under("idf", check)
    user = printed("user/include/tg_user.h") | printed(
        "user/tg_user.c", "user/CMakeLists.txt", "user/idf_component.yml", role=Role.USER
    )
    if spec.sensor.type == "mpu6050":
        files |= printed("project/wokwi.toml.j2") | {
            "diagram.json": File(diagram(spec, plan.budget.flash_mb))
        }
    return {
        **files,
        **under("main", main),
        **under(f"components/{spec.name}_firmware", firmware),
        **under(f"components/{spec.name}_user", user),
    }


def wiring(spec: Spec) -> list[tuple[str, str]]:
    """Signals, and what each is connected to."""
    held = {
        pin.pin: ", held high" if pin.level else ", held low" for pin in hardware.held_pins(spec)
    }
    return [
        (connection.signal, f"GPIO {connection.pin}{held.get(connection.pin, '')}")
        for connection in hardware.connections(spec)
    ]


def stack_bytes(plan: Plan) -> dict[str, int]:
    """By task. tests/firmware/test_stacks.py holds these to the compiler's own figures."""
    sensor = plan.spec.sensor
    # Only the tflm engine has layers whose stack grows with their width.
    extra = max(getattr(model.deployment, "extra_stack_bytes", 0) for model in plan.models)
    stacks = {"recognition": (4096 if plan.spec.engine == "compiled" else 8192) + extra}
    if sensor:
        stacks["sampling"] = 6144 if sensor.type == "camera" else 4096
    if plan.spec.sinks.mqtt:
        stacks["publishing"] = 4096
    return stacks


def _switches(plan: Plan) -> dict[str, bool]:
    spec, sensor = plan.spec, plan.spec.sensor
    kind = sensor.type if sensor else ""
    parts = {channel.partition("_")[0] for channel in sensor.channels} if sensor else set()
    imu = settings.imu(spec, sensor) if sensor else None
    pin_users = {
        "button": hardware.button_pin(spec) is not None,
        "gpio": bool(spec.sinks.gpio),
        "held_pins": bool(hardware.held_pins(spec)),
    }
    return {
        **{name: name == kind for name in (*MOTION_SENSORS, "camera", "serial", "custom")},
        **pin_users,
        "pins": any(pin_users.values()),
        "sensor": bool(sensor),
        "imu": bool(imu),
        "accel": "accel" in parts,
        "gyro": "gyro" in parts,
        "resampling": bool(imu and imu.sampling.ratio != 1),
        "counts": spec.holds_counts,
        "landmarks": bool(spec.landmarks),
        "collection": hardware.can_collect(spec),
        "trigger": bool(spec.window.trigger),
        "activity": bool(spec.capture_trigger),
        "capture_history": bool(spec.capture_trigger and spec.capture_trigger.before),
        "mqtt": bool(spec.sinks.mqtt),
        "usb": bool(spec.chip.pins.usb),
        "psram": plan.budget.uses_psram,
    }


def _memory_context(plan: Plan) -> dict[str, object]:
    partition_kb = plan.budget.app_partition_bytes // 1024
    knows_flash = plan.spec.flash_mb or plan.spec.preset
    return {
        "spec": plan.spec,
        "chip": plan.spec.chip,
        "budget": plan.budget,
        "is_octal": hardware.has_octal_psram(plan.spec),
        "takes_uart_pins": hardware.takes_uart_pins(plan.spec),
        "arena_bytes": sum(model.deployment.arena_bytes for model in plan.models),
        "stacks": stack_bytes(plan),
        "partition_kb": partition_kb,
        "small_tables": [name for name, kb in _BUILT_IN_TABLES_KB.items() if kb < partition_kb],
        "small_flashes": [mb for mb in FLASH_SIZES_MB if mb * 1024 <= partition_kb],
        "large_flashes": [mb for mb in FLASH_SIZES_MB if knows_flash and mb > plan.budget.flash_mb],
        "psram_mb": hardware.psram_mb(plan.spec),
    }


def _component(printer: Printer, spec: Spec, sensor: Sensor) -> Files:
    use = printer.switches
    context = {
        "spec": spec,
        "sensor": sensor,
        "use": use,
        "timing": settings.timing(spec, sensor),
        "imu": settings.imu(spec, sensor),
        "capture_format": hardware.can_collect(spec) and capture_format(spec),
        "outputs": hardware.outputs(spec),
        "json_size": settings.json_size(spec),
        "button": hardware.button_pin(spec),
        "held_pins": hardware.held_pins(spec),
        "camera": hardware.camera_wiring(spec),
        "frame_shape": frame_shape(spec),
    }
    files: Files = {}
    for template in [*_ALWAYS.split(), *_chosen(_OPTIONAL, printer)]:
        files |= printer.file(f"firmware/{template}", **context)
    return files | printer.file(
        "firmware/CMakeLists.txt.j2",
        use=use,
        sources=sorted(path for path in files if path.endswith(".c")),
        requirements=sorted(_chosen(_REQUIREMENTS, printer)),
    )


def _chosen(table: dict[str, str], printer: Printer) -> list[str]:
    return [name for key, names in table.items() if printer.switches[key] for name in names.split()]
