import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recordings import make_spec
from tflm_gen.errors import InputError
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.recordings.console import Captured, ConsoleReader, Dropped, Mode

BOOT = b"\xff\x00ESP-ROM:esp32c5\r\nrst:0x1 (POWERON),boot:0x18 (SPI_FAST_FLASH_BOOT)\r\n"


def window(spec, sequence, row="2000e0004000"):
    text = (
        f"@begin {sequence} {Pipeline(spec).collection.capture_format}\n"
        + f"@ {row}\n" * spec.window.size
    )
    text += f"@end {sequence} {zlib.crc32(text.encode()):08x}\n"
    return text.replace("\n", "\r\n").encode()


def story(spec, *received):
    reader = ConsoleReader(spec)
    messages = [message for piece in received for message in reader.feed(piece)]
    for message in messages:
        if isinstance(message, Captured):
            assert message.values.tolist() == [[1, -1, 1000]] * 4
    return ["saved" if isinstance(message, Captured) else message for message in messages]


def test_logs_and_noise_do_no_harm(spec):
    received = BOOT + b"\x80@mode streaming\r\n\xfe" + window(spec, 1)
    received = received.replace(b"@ ", b"I (5) wifi: up\r\n@ ", 2)
    bytewise = (received[index : index + 1] for index in range(len(received)))
    assert story(spec, *bytewise) == [Mode("booting"), Mode("streaming"), "saved"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [(b"@lost 2\n", "the board lost samples during it"), (b"", "its end never came")],
)
def test_a_window_that_breaks_off(spec, ending, reason):
    broken = window(spec, 2).partition(b"@end")[0] + ending
    found = story(spec, window(spec, 1), broken, window(spec, 3))
    assert found == ["saved", Dropped(reason), "saved"]


def test_a_restart_counts_afresh(spec):
    found = story(spec, window(spec, 7), window(spec, 8)[:-30], BOOT, window(spec, 1))
    assert found == ["saved", Dropped("the board restarted"), Mode("booting"), "saved"]


@given(place=st.integers(0, 1000), length=st.integers(1, 200), noise=st.binary(max_size=3))
def test_damage_is_counted_once_and_never_saved(spec, place, length, noise):
    sound = window(spec, 2)
    place %= len(sound)
    damaged = sound[:place] + noise + sound[place + length :]
    found = story(spec, window(spec, 1), damaged, b"\n", window(spec, 3))
    assert (len(found), found[0], found[2]) == (3, "saved", "saved")


def test_floats(tmp_path):
    spec = make_spec(tmp_path, sensor={"type": "serial", "rate_hz": 10, "channels": ["a"]})
    first, second = ConsoleReader(spec).feed(
        window(spec, 1, "3dcccccd") + window(spec, 2, "7fc00000")
    )
    np.testing.assert_array_equal(first.values, np.full((4, 1), 0.1, np.float32))
    assert isinstance(second, Dropped)


def test_the_firmware_of_another_spec_is_refused(spec, tmp_path):
    other = make_spec(tmp_path, window={"size": 8, "hop": 8})
    with pytest.raises(
        InputError, match=r"the board records .*rows=8.* but the spec says .*rows=4"
    ):
        story(spec, window(other, 1))


def test_a_saved_log_of_the_console_is_a_recording(spec, read):
    log = BOOT + window(spec, 1) + window(spec, 2).replace(b"e0", b"f0") + window(spec, 3)
    recordings, warnings = read(log + window(spec, 4)[:-30], "idle.log")
    assert [(r.label, r.values.tolist()) for r in recordings] == [("idle", [[1, -1, 1000]] * 4)] * 2
    assert "idle.log:14: a window is left out: it was damaged" in warnings
    assert "the log ends within it" in warnings
