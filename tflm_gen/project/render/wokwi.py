"""A circuit for the Wokwi simulator, for a motion sensor that it has a part for."""

import json

from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.sensors.motion import MotionSensor

_FLASH_SIZES_MB = (2, 4, 8, 16, 32)
_PSRAM_SIZES_MB = (2, 4, 8)


def diagram(pipeline: Pipeline, flash_mb: int) -> str:
    """The text of diagram.json."""
    spec, sensor = pipeline.spec, pipeline.source
    assert isinstance(sensor, MotionSensor)
    supply = f"esp:{spec.chip.wokwi_supply}"
    board = {"flashSize": _size(flash_mb, _FLASH_SIZES_MB)}
    if psram_mb := spec.psram_size_mb:
        board["psramSize"] = _size(psram_mb, _PSRAM_SIZES_MB)
        board["psramType"] = "octal" if spec.has_octal_psram else "quad"
    if pipeline.takes_uart_pins:
        board["serialInterface"] = "USB_SERIAL_JTAG"
    parts = [
        _part("esp", spec.chip.wokwi_board, 0, 0, **board),
        _part("imu", sensor.wokwi_part, 200, 0),
    ]
    wires = [
        ("imu:VCC", supply, "red"),
        ("imu:GND", "esp:GND.1", "black"),
        ("imu:SDA", f"esp:{sensor.pin('sda')}", "green"),
        ("imu:SCL", f"esp:{sensor.pin('scl')}", "blue"),
    ]
    if sensor.keys.address == sensor.addresses[-1]:
        wires.append(("imu:AD0", supply, "red"))
    if not pipeline.takes_uart_pins:
        wires += [("esp:TX", "$serialMonitor:RX", ""), ("esp:RX", "$serialMonitor:TX", "")]
    if (button := pipeline.collection.button) is not None:
        parts.append(_part("button", "wokwi-pushbutton", 200, 120))
        wires += [("button:1.l", f"esp:{button}", "gray"), ("button:2.l", "esp:GND.1", "black")]
    for index, pin in enumerate(each.pin for sink in pipeline.sinks for each in sink.connections()):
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
