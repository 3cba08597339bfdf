"""What the firmware says of each window that it captures, so that a host can check it."""

from tflm_gen.pipeline.oldspec.schema import Spec

_MOST_NAMES = 16


def capture_format(spec: Spec) -> str:
    """One line of ASCII with all that gives the captured values their meaning."""
    sensor, window = spec.sensor, spec.window
    assert sensor and window
    if spec.landmarks:
        channels = "landmarks"
    elif len(sensor.channels) > _MOST_NAMES:
        channels = str(len(sensor.channels))
    else:
        channels = ",".join(ascii(name[:63])[1:-1] for name in sensor.channels)
    kinds = {channel.partition("_")[0] for channel in sensor.channels}
    numbers = {
        "rate_hz": sensor.rate_hz,
        "rows": window.size,
        "range_g": sensor.accel.range_g if sensor.accel and "accel" in kinds else None,
        "range_dps": sensor.gyro.range_dps if sensor.gyro and "gyro" in kinds else None,
        "range": sensor.range,
    }
    fields = [f"{name}={value:.9g}" for name, value in numbers.items() if value]
    return " ".join([f"channels={channels}", *fields, f"axes={','.join(sensor.axes)}"])
