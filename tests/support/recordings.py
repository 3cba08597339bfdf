"""Small specs, models and takes for the tests of recordings, `eval` and `collect`."""

import warnings

import numpy as np
import yaml

from tests.support.graphs import Net
from tflm_gen.api import load_recordings, load_spec
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline.sensors.source import AXES

LABELS = ["circle", "left swipe", "idle"]
SENSOR = {
    "type": "custom",
    "rate_hz": 100,
    "channels": ["accel_x", "accel_z", "gyro_y"],
    "accel": {"range_g": 4, "unit": "g"},
    "gyro": {"range_dps": 2000, "unit": "dps"},
}
TAKES = (np.random.default_rng(0).uniform(-1, 1, (3, 4, 3)) * [1, 1, 900]).round(3)
"""Three takes, each one window long."""
ACCEL = np.random.default_rng(1).normal([0, 0, 1], 0.05, (40, 3)).round(4)
"""In g, at rest."""
GYRO = np.random.default_rng(2).normal(0, 90, (40, 3)).round(2)


def write_spec(folder, **keys):
    """A key that is None is left out."""
    spec = {"name": "test", "model": "model.tflite", "target": "esp32", "labels": LABELS}
    spec |= {"sensor": SENSOR, "window": {"size": 4, "hop": 2}} | keys
    path = folder / "spec.yaml"
    given = {key: value for key, value in spec.items() if value is not None}
    path.write_text(yaml.safe_dump(given), encoding="utf-8")
    return path


def make_spec(folder, **keys):
    return load_spec(write_spec(folder, **keys))


def motion_spec(folder, channels=AXES[:3], unit="g", type="custom", **recordings):
    """For an accelerometer, or for whichever axes are named. Further keys go under `recordings`."""
    sensor = SENSOR | {"type": type, "channels": list(channels)}
    sensor["accel"] = {"range_g": 16, "unit": unit}
    sensor |= {} if type == "custom" else {"sda": 21, "scl": 22}
    sensor = {
        key: value
        for key, value in sensor.items()
        if key not in ("accel", "gyro") or any(name.startswith(key) for name in channels)
    }
    return make_spec(folder, sensor=sensor, recordings=recordings or None)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def write_largest_channel_model(path, size=4, width=3, dtype="float32"):
    """A model whose top class is the channel with the largest mean."""
    net = Net((1, size, width), dtype)
    path.write_bytes(write_model(net.finish(net.softmax(net.reduce("MEAN", net.input, (1,))))))


def rows(values, delimiter=",", form="{}"):
    return "".join(form.format(delimiter.join(map(str, row))) + "\n" for row in values)


def load_with_warnings(spec, *paths, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        recordings = load_recordings(spec, *paths, **options)
    return recordings, "\n".join(str(warning.message) for warning in caught)


def assert_takes(recordings, labels, takes=TAKES):
    assert [recording.label for recording in recordings] == labels
    for recording, take in zip(recordings, takes, strict=True):
        np.testing.assert_array_equal(recording.values, np.float32(take))
