"""The specs that the firmware is tested with. Each is built once, when a test first asks for it."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from tests.support.firmware import build_firmware
from tests.support.graphs import Net
from tflm_gen.frontend.writer import write_model

EXAMPLES = Path(__file__).parents[2] / "specs"
FOLDER = tempfile.TemporaryDirectory()

SIX_AXES = """
  channels: [gyro_z, accel_x, gyro_x, accel_z, gyro_y, accel_y]
  accel: {range_g: 8, unit: m/s2}
  gyro: {range_dps: 500, unit: rad/s}
"""


def motion_spec(kind, rate_hz, rest=SIX_AXES, chip="esp32c3"):
    sensor = f"sensor:\n  type: {kind}\n  rate_hz: {rate_hz}\n  sda: 4\n  scl: 5{rest}"
    return f"target: {chip}\nwindow: {{size: 50, hop: 50}}\n{sensor}"


# The rest of each spec, and the size or shape of its model's input.
SPECS = {
    "bosch": (
        "target: esp32c3\nwindow: {size: 50, hop: 50}\n"
        "sensor:\n  type: bmi270\n  rate_hz: 200\n  sda: 5\n  scl: 6\n  axes: [y, -x, z]"
        + SIX_AXES,
        300,
    ),
    "invensense": (
        "target: esp32\nwindow: {size: 50, hop: 50}\n"
        "sensor:\n  type: mpu6050\n  rate_hz: 100\n  sda: 21\n  scl: 22" + SIX_AXES,
        300,
    ),
    "st3": (motion_spec("lsm6ds3", 208, chip="esp32c2"), 300),
    "sto": (motion_spec("lsm6dso", 208, chip="esp32c61"), 300),
    "qst": (motion_spec("qmi8658", 112.1, SIX_AXES.replace("500", "512")), 300),
    "tdk": (motion_spec("icm42670", 100), 300),
    "odd_rate": (
        """
board: esp-spot-s3
sensor:
  type: bmi270
  rate_hz: 119
  channels: [accel_z, accel_x]
  accel: {range_g: 2, unit: g}
window: {size: 20, trigger: {threshold: 1, before: 5, channels: [accel_x]}}
""",
        40,
    ),
    "odd_mpu": (
        """
target: esp32c6
sensor: {type: mpu6050, rate_hz: 104, channels: [gyro_y], sda: 16, scl: 17, address: 0x69,
         gyro: {range_dps: 250, unit: dps}}
window: {size: 20}
""",
        20,
    ),
    "relay": (
        """
target: esp32s3
sensor: {type: serial, rate_hz: 20, channels: [a, b, c]}
decision: {vote: {need: 1, of: 1}, background: [rest]}
sinks:
  mqtt: {topic: home/gesture, max_age_ms: 500}
  gpio:
    - {label: 'say "%s" é', pin: 4, action: high}
    - {label: off, pin: 4, action: low}
    - {label: off, pin: 5, action: toggle}
    - {label: off, pin: 6, action: pulse, pulse_ms: 300, idle: high}
""",
        3,
    ),
    "takes": (
        "target: esp32s2\nwindow: {size: 2, hop: 2}\n"
        "sensor: {type: serial, rate_hz: 10, channels: [a, b, c], range: 2}",
        6,
    ),
    "bursts": (
        """
target: esp32c3
sensor: {type: mpu6050, rate_hz: 100, channels: [gyro_x, gyro_y], sda: 4, scl: 5,
         gyro: {range_dps: 250, unit: dps}}
window: {size: 50, trigger: {threshold: 100}}
decision: {min_confidence: 0}
""",
        100,
    ),
    "led_in": (
        """
target: esp32c3
sensor: {type: serial, rate_hz: 100, channels: [a, b, c], range: 8}
window: {size: 6, trigger: {threshold: 1, before: 2}}
collection: {trigger: 2}
""",
        18,
    ),
    "sent": (
        """
target: esp32c3
sensor: {type: serial, rate_hz: 10, channels: [a, b, c]}
window: {size: 3, trigger: {threshold: 1}}
""",
        9,
    ),
    "rules": (
        """
target: esp32c3
sensor: {type: serial, rate_hz: 10, channels: [a, b, c]}
decision:
  vote: {need: 1, of: 1}
  background: [rest]
  cooldown_ms: 3000
  wake: {label: off, timeout_ms: 8000}
""",
        3,
    ),
    "xiao": (
        "board: xiao-esp32s3-sense\n"
        "sensor: {type: camera, rate_hz: 5, camera: {pixel_range: [0, 1]}}",
        (96, 96, 3),
    ),
    "pushed": (
        "target: esp32h2\nsensor: {type: custom, rate_hz: 50, channels: [a, b, c], range: 8}",
        3,
    ),
}

RESTING = "power: {light_sleep: true, interrupt: 3, wake_on_motion: true, still_ms: 2000}\n"
ACCELEROMETER = "\n  channels: [accel_x, accel_y, accel_z]\n  accel: {range_g: 8, unit: g}\n"
for _name, (_kind, _rate_hz, _accel_hz) in {
    "bosch": ("bmi270", 200, 200),
    "invensense": ("mpu6050", 100, 100),
    "st3": ("lsm6ds3", 208, 208),
    "sto": ("lsm6dso", 208, 208),
    "qst": ("qmi8658", 112.1, 125),
    "tdk": ("icm42670", 100, 100),
}.items():
    _six = SIX_AXES.replace("500", "512" if _name == "qst" else "500")
    SPECS[f"{_name}_both"] = (motion_spec(_kind, _rate_hz, _six + RESTING), 300)
    SPECS[f"{_name}_accel"] = (motion_spec(_kind, _accel_hz, ACCELEROMETER + RESTING), 150)

_TAKES = """
target: esp32c3
sensor: {type: mpu6050, rate_hz: 100, channels: [gyro_x, gyro_y], sda: 4, scl: 5,
         gyro: {range_dps: 250, unit: dps}}
decision: {min_confidence: 0}
window: {size: 20, fit: resample, %s}
"""
SPECS["quiet"] = (_TAKES % "trigger: {threshold: 100}, quiet: {ms: 300}", 40)
SPECS["resampled"] = (SPECS["odd_rate"][0] + "decision: {min_confidence: 0}", 40)
SPECS["pressed"] = (_TAKES % "button: {pin: 3}", 40)
SPECS["pressed_resting"] = (SPECS["pressed"][0] + RESTING.replace("3", "1"), 40)
SPECS["dozing"] = (
    SPECS["pushed"][0] + "\npower: {light_sleep: true}\ndecision: {vote: {need: 1, of: 1}}\n"
    "sinks: {gpio: [{label: off, pin: 4, action: pulse, pulse_ms: 300}]}",
    3,
)

PUSHING = """
#include <math.h>
#include <stdio.h>
#include "freertos/task.h"
#include "pushed_user.h"

void pushed_user_setup(pushed_firmware_options_t *options) { (void)options; }

void pushed_on_gesture(int label, float confidence)
{
    printf("sim 0 callback %s %d\\n", pushed_labels[label], confidence > 0.9f);
}

void pushed_user_run(void)
{
    for (int i = 0; i < 12; i++) {
        const float values[3] = {0, i == 9 ? NAN : 0, 4};
        vTaskDelay(20);
        i == 5 ? pushed_firmware_skip() : (void)pushed_firmware_push(values);
    }
}
"""

OPTIONS = {
    "bosch": {"FREERTOS_HZ": 100},  # as in an application that kept ESP-IDF's default
    "relay": {"RELAY_WIFI_SSID": '"mock"', "RELAY_MQTT_URI": '"mqtt://broker.invalid"'},
    "pushed": {"user_code": PUSHING},
}


def spec_path(name, own=None):
    """With a model whose top label is the largest of its first three inputs. `own` is a spec in the
    form of those above."""
    folder = Path(FOLDER.name)
    path = folder / f"{name}.yaml"
    if not own and name not in SPECS:
        text = (EXAMPLES / f"{name}.yaml").read_text().replace("engine: compiled\n", "")
        for key in ("model", "encoder"):
            text = text.replace(f"\n{key}: ", f"\n{key}: {EXAMPLES}/")
        path.write_text(text + "engine: compiled\n")
        return path
    text, inputs = own or SPECS[name]
    net = Net((1, *np.atleast_1d(inputs).tolist()), "float32", 0)
    flat = net.reshape(net.input, (1, net.input.size)) if np.ndim(inputs) else net.input
    scores = net.dense(flat, 3)
    graph = net.finish(net.softmax(scores))
    weights, bias = (graph.operators[-2].constant(i) for i in (1, 2))
    weights[:], bias[:] = 0, 0
    weights[range(3), range(3)] = 10
    (folder / f"{name}.tflite").write_bytes(write_model(graph))
    head = f"name: {name}\nmodel: {name}.tflite\nengine: compiled\n"
    path.write_text(f"{head}labels: [rest, 'say \"%s\" é', off]\n{text}\n", encoding="utf-8")
    return path


@cache
def board(name):
    """By the name of a spec above, or of an example."""
    return build_firmware(spec_path(name), Path(FOLDER.name, name), **OPTIONS.get(name, {}))
