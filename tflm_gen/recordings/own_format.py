"""Our own recordings: CSV under a few `# key: value` lines. Users keep these files for good.

# tflm-gen recording: 1
# label: circle
# rate_hz: 200
# gyro_range_dps: 2000
take,gyro_x (dps),gyro_y (dps),gyro_z (dps)
1,12.5,-3.1,0.4
"""

import re
from urllib.parse import quote

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.signal import batches
from tflm_gen.recordings.expected import Expected, channel_unit, sensor_ranges
from tflm_gen.recordings.recording import Recording

SIGNATURE = "tflm-gen recording"
VERSION = "1"

_SETTING = re.compile(
    rf"# *({SIGNATURE}|label|person|split|calibrated|rate_hz|accel_range_g|gyro_range_dps|range)"
    r" *[:=](.*)",
    re.IGNORECASE,
)


def parse_setting(comment: str) -> dict[str, str]:
    found = _SETTING.fullmatch(comment)
    return {found[1].lower(): found[2].strip()} if found else {}


def escape(text: str) -> str:
    """Percent-encodes whatever would split a cell or make a spreadsheet see a formula."""
    unsafe = r"[^\w .-]|^[ -]| $"
    return re.sub(unsafe, lambda found: quote(found[0], safe="").replace("-", "%2D"), text)


def head_text(expected: Expected, like: Recording) -> str:
    """Everything above the rows, for takes with the label and split of `like`."""
    numbers = {"rate_hz": expected.sensor.rate_hz, **sensor_ranges(expected.sensor)}
    settings = {SIGNATURE: VERSION, "label": escape(like.label), "split": like.split}
    settings["person"] = escape(like.person)
    settings["calibrated"] = "true" * like.is_calibrated
    settings |= {key: f"{number:.10g}" for key, number in numbers.items()}
    units = {channel: channel_unit(expected.sensor, channel) for channel in expected.channels}
    headings = [escape(name) + (f" ({unit})" if unit else "") for name, unit in units.items()]
    header = ",".join(["take", *headings, *(["label"] if like.spans else [])])
    return "".join(f"# {key}: {text}\n" for key, text in settings.items() if text) + f"{header}\n"


def rows_text(recording: Recording, take: int) -> str:
    values = np.ascontiguousarray(recording.values, np.float32)
    ends = np.full(len(values), ",\n" if recording.spans else "\n", dtype=object)
    for span in recording.spans:
        ends[span.start : span.end] = f",{escape(span.label)}\n"
    parts = batches(len(values), values.shape[1])
    return "".join(_rows(take, values[part], ends[part]) for part in parts)


def _rows(take: int, values: Array, ends: Array) -> str:
    """Each value has the shortest digits that give it back. Finding those is slow, and a sensor's
    counts recur."""
    distinct, places = np.unique(values.view(np.uint32), return_inverse=True)
    texts = np.array([f",{value!s}" for value in distinct.view(np.float32)], object)
    starts = np.full(len(values), str(take), object)
    return "".join(np.column_stack([starts, texts[places], ends]).ravel().tolist())
