"""A circuit for the Wokwi simulator, which has an MPU6050 but no BMI270."""

import json

from tflm_gen.pipeline.oldspec import wiring
from tflm_gen.pipeline.oldspec.schema import Spec

_FLASH_SIZES_MB = (2, 4, 8, 16, 32)
_PSRAM_SIZES_MB = (2, 4, 8)


def diagram(spec: Spec, flash_mb: int) -> str:
    """The text of diagram.json."""
    assert spec.sensor
    supply = f"esp:{spec.chip.wokwi_supply}"
    board = {"flashSize": _size(flash_mb, _FLASH_SIZES_MB)}
    if psram_mb := wiring.psram_mb(spec):
        board["psramSize"] = _size(psram_mb, _PSRAM_SIZES_MB)
        board["psramType"] = "octal" if wiring.has_octal_psram(spec) else "quad"
    if wiring.takes_uart_pins(spec):
        board["serialInterface"] = "USB_SERIAL_JTAG"
    parts = [
        _part("esp", spec.chip.wokwi_board, 0, 0, **board),
        _part("imu", "wokwi-mpu6050", 200, 0),
    ]
    wires = [
        ("imu:VCC", supply, "red"),
        ("imu:GND", "esp:GND.1", "black"),
        ("imu:SDA", f"esp:{wiring.i2c_pin(spec, 'sda')}", "green"),
        ("imu:SCL", f"esp:{wiring.i2c_pin(spec, 'scl')}", "blue"),
    ]
    if spec.sensor.address == 0x69:
        wires.append(("imu:AD0", supply, "red"))
    if not wiring.takes_uart_pins(spec):
        wires += [("esp:TX", "$serialMonitor:RX", ""), ("esp:RX", "$serialMonitor:TX", "")]
    if (button := wiring.button_pin(spec)) is not None:
        parts.append(_part("button", "wokwi-pushbutton", 200, 120))
        wires += [("button:1.l", f"esp:{button}", "gray"), ("button:2.l", "esp:GND.1", "black")]
    for index, pin in enumerate(wiring.outputs(spec)):
        led = f"led{pin}"
        parts.append(_part(led, "wokwi-led", 200 + 50 * index, 200))
        wires += [(f"{led}:A", f"esp:{pin}", "orange"), (f"{led}:C", "esp:GND.1", "black")]
    circuit = {
        "version": 1,
        "author": "tflm-gen",
        "editor": "wokwi",
        "parts": parts,
        "connections": [[*wire, []] for wire in wires],
    }
    return json.dumps(circuit, indent=2) + "\n"


def _size(megabytes: int, offered: tuple[int, ...]) -> str:
    """The smallest of Wokwi's sizes that is enough, or else its largest."""
    return str(next((size for size in offered if size >= megabytes), offered[-1]))


def _part(name: str, kind: str, left: int, top: int, **attributes: str) -> dict[str, object]:
    return {"id": name, "type": kind, "left": left, "top": top, "attrs": attributes}
