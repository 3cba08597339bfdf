import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.recordings import LABELS, SENSOR, TAKES, assert_takes, make_spec, rows
from tflm_gen.errors import InputError
from tflm_gen.recordings.recording import Span
from tflm_gen.recordings.text import lines
from tflm_gen.recordings.text.cells import CellParser

BARE = "\n".join(map(rows, TAKES))
PLAIN = "aX,aZ,gY\n" + BARE
FLAT = TAKES.reshape(3, -1)
STREAM = TAKES.reshape(-1, 3)


def each_take(form, row="{}", delimiter=","):
    return "".join(form.format(rows(take, delimiter, row)) for take in TAKES)


def flat_header(form):
    return ",".join(form.format(name, step) for step in range(4) for name in ("ax", "az", "gy"))


SAME_TAKES = {
    "plain": PLAIN,
    "no header": BARE,
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR CR LF": PLAIN.replace("\n", "\r\r\n"),
    "LF CR": PLAIN.replace("\n", "\n\r"),
    "rows that end in a semicolon": re.sub(r".+", r"\g<0>;", PLAIN),
    "commas and tabs": PLAIN.replace(",", ",\t"),
    "counted headings": "ch1,ch2,ch3\n" + BARE,
    "saved by pandas": "0,1,2\n" + BARE,
    "pandas' index": ",ax,az,gy\n" + rows([index % 4, *row] for index, row in enumerate(STREAM)),
    "sensors above their axes": "Accel,,Gyro\nx,z,y\n" + BARE,
    "NumPy's brackets": each_take("{}\n", "[{}]", " "),
    "a header above a log": "I (3) imu: gy,az,ax\n"
    + "\n".join(rows(take[:, ::-1], form="I (5) imu: {}") for take in TAKES),
    "lines of JSON": "\n".join(
        "".join(f'{{"gy": {gy}, "ax": {ax}, "az": {az}}}\n' for ax, az, gy in take)
        for take in TAKES
    ),
    "CR": PLAIN.replace("\n", "\r"),
    "double spacing": PLAIN.replace("\n", "\n\n"),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "decimal commas without a header": BARE.replace(",", ";").replace(".", ","),
    "pasted into one column": re.sub(r".+", r'"\g<0>"', PLAIN),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', PLAIN),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", "   "),
    "spaces after commas": PLAIN.replace(",", ", "),
    "padding": PLAIN.replace("\n", ",,\n"),
    "minus signs": PLAIN.replace("-", "\u2212"),
    "titles": "sep=,\nMy gestures,,\nExported,2024-03-15,\n\n" + PLAIN,
    "capitals and units": "ACCEL X (g),Acc_Z [G],Gyroscope y (°/s)\n" + BARE,
    "a row of units": "aX,aZ,gY\ng,g,deg/s\n" + BARE,
    "commented header": "# gy,az,ax\n" + "\n".join(rows(take[:, ::-1]) for take in TAKES),
    "other order, more columns": "temp,gyrY,accZ,accX,note\n"
    + "\n".join(rows(take[:, ::-1], form="21.5,{},ok") for take in TAKES),
    "a header for each take": each_take("aX,aZ,gY\n{}"),
    "other words": "ax,az,gy,sex,unit\n"
    + "\n".join(rows(take, form=f"{{}},{sex},g") for sex, take in zip("MFM", TAKES, strict=True)),
    "markers": each_take("-,-,-\n{}\n\n"),
    "numbered markers": each_take("Take 12\n{}"),
    "a take column": "trial,ax,az,gy\n"
    + "".join(rows(take, form=f"{number},{{}}") for number, take in enumerate(TAKES)),
    "a stray empty row": PLAIN.replace(rows(TAKES[1, :1]), rows(TAKES[1, :1]) + " \n"),
    "a word before each row": each_take("{}\n", "DATA,{}"),
    "ESP-IDF log": each_take("I (5) main: start\n{}", "\x1b[0;32mI (1234) imu: {}\x1b[0m"),
    "log lines within takes": each_take("{}\n", "{}\nW (7) stats: 1,2,3"),
    "after a long log": "I (66) boot:  0 nvs  WiFi data  01 02 00009000 00006000\n" * 3
    + "I (9) main: gesture 1 with confidence 85.5 in 3 ms\n" * 30
    + BARE,
    "logged as warnings": each_take("{}\n", "W (5) imu: {}"),
    "a C array": each_take("{}\n", "{{{}}},"),
    "tuples": each_take("{}\n", "({})", ", "),
    "a prefix": each_take("{}\n", "imu: {}"),
    "Arduino's clock": each_take("{}\n", "12:30:01.123 -> {}"),
    "named values": "\n".join(
        "".join(f"gy:{gy} ax:{ax} az:{az}\n" for ax, az, gy in take) for take in TAKES
    ),
    "flattened": rows(FLAT),
    "flattened by pandas": rows([range(12), *FLAT]),
    "flattened, counted": rows([[f"x{index}" for index in range(12)], *FLAT]),
    "flattened, named": flat_header("t{1}_{0}") + "\n" + rows(FLAT),
    "flattened by channel": ",".join(f"{name}_{i}" for name in ("ax", "az", "gy") for i in range(4))
    + "\n"
    + rows(TAKES.transpose(0, 2, 1).reshape(3, -1)),
    "Espressif": b"\xff\xfe\x80rst:0x1 (POWERON),boot:0x8\n"
    b"I (31) boot: 0 nvs WiFi data 01 02 00009000\n"
    + rows(
        FLAT, form="=== Data Collection Results ===\n{}\n=== End of Data Collection ==="
    ).encode(),
}


@pytest.mark.parametrize("text", SAME_TAKES.values(), ids=SAME_TAKES)
def test_the_same_takes_however_they_are_written(read, text):
    recordings, warnings = read(text)
    assert_takes(recordings, ["circle"] * 3)
    assert not warnings


@pytest.mark.parametrize(
    ("header", "form", "labels"),
    [
        ("", "{label},{row}", [0, 1, 2]),
        ("", "{row},{label}", ["0.0", "1.0", "2.000000000000000000e+00"]),
        ("", "{row},{label}", ["Circle", "left_swipe", " IDLE"]),
        (flat_header("{}_{}") + ",Gesture\n", "{row},{label}", LABELS),
        (",".join(f"x{index}" for index in range(12)) + ",y\n", "{row},{label}", [0, 1, 2]),
    ],
)
def test_flattened_windows_with_labels(read, header, form, labels):
    table = [
        form.format(label=label, row=rows([row]).strip())
        for label, row in zip(labels, FLAT, strict=True)
    ]
    assert_takes(read(header + "\n".join(table), "all.csv")[0], LABELS)


def labelled(labels):
    pairs = zip(STREAM, labels, strict=True)
    return "ax,az,gy,label\n" + rows([*row, label] for row, label in pairs)


def test_labels_within_a_stream_become_spans(read):
    (recording,), _ = read(labelled(["idle"] * 5 + [""] * 2 + ["circle"] * 5), "session.csv")
    assert recording.label == ""
    assert recording.spans == (Span("idle", 0, 5), Span("circle", 7, 12))


def test_windows_put_end_to_end_are_takes(read):
    assert_takes(read(labelled(np.repeat(LABELS, 4)), "all.csv")[0], LABELS)


def test_a_merged_cell_labels_its_whole_take(read):
    assert_takes(read(labelled(["idle"] + [""] * 11), "all.csv")[0], ["idle"], [STREAM])


def test_a_jump_of_the_clock_ends_a_take(read):
    times = [0, 10, 20, 30, 5000, 5010, 5020, 5030, 0, 10, 20, 30]
    recordings, warnings = read("time,ax,az,gy\n" + rows(np.column_stack([times, STREAM])))
    assert_takes(recordings, ["circle"] * 3)
    assert [recording.source[-3:] for recording in recordings] == ["v:2", "v:6", ":10"]
    assert not warnings


def test_a_sample_may_follow_a_time(read):
    recordings, warnings = read(rows(np.column_stack([np.arange(12) * 10, STREAM])))
    assert_takes(recordings, ["circle"], [STREAM])
    assert not warnings


def test_a_subject_s_blank_lines_end_takes(read):
    assert_takes(read("subject,ax,az,gy\n" + each_take("{}\n", "7,{}"))[0], ["circle"] * 3)


def test_landmarks_are_picked_from_among_their_depths(read, tmp_path):
    sensor = {"type": "serial", "rate_hz": 30}
    spec = make_spec(tmp_path, sensor=sensor, landmarks={"clip": True}, window=None)
    points = np.random.default_rng(0).random((2, 21, 3)).round(3)
    header = [f"{axis}{point}" for point in range(21) for axis in "xyz"]
    recordings, _ = read(rows([header, *points.reshape(2, -1)]), spec=spec)
    assert_takes(recordings, ["circle"], [points[..., :2].reshape(2, 42)])


def test_a_log_keeps_what_surrounds_a_damaged_row(read):
    text = rows(STREAM[:5]) + "0.52,0.1\n" + rows(STREAM[5:])
    recordings, warnings = read(text, "circle.log")
    assert_takes(recordings, ["circle"] * 2, [STREAM[:5], STREAM[5:]])
    assert "circle.log:6: a damaged row" in warnings


REFUSED = {
    "aX,aZ,gY\n#DIV/0!,1.5,2.5\n" + BARE: ":2: this row has '#DIV/0!' in column 1",
    "day,aX,aZ,gY\n2024-03-15,n/a,1.5,2.5\n" + rows(STREAM, form="2024-03-15,{}"): ":2: this row",
    PLAIN + "1.5,nan,2.5\n": ":16: this row has 'nan' in column 2",
    PLAIN + "1.5,,2.5\n": "has '' in column 2",
    PLAIN + "1.5,2.5\n": "has 2 cells where the others have 3",
    PLAIN + "1.5,2.5,3.5,4.5\n": "has 4 cells",
    PLAIN + "1,5;2,5;3,5\n": ":16: this row",
    PLAIN + '1.5,2.5,"1,234.5"\n': "needs a plain number such as -1234.5",
    PLAIN + "1e99,1,1\n": ":12: sample 4 from here on is not a finite number",
    PLAIN + "gY,aZ,aX\n" + BARE: "columns in another order",
    PLAIN + "aX,aZ,gY (rad/s)\n" + BARE: "a header with other units",
    "version https://git-lfs.github.com/spec/v1\n": "git lfs pull",
    'note,ax,az,gy\n"open,1.5,2.5,3.5\n' + rows(STREAM, form="ok,{}"): ":2: this row",
    PLAIN + '1.5,2.5,3.5""\n': ":16: this row has '3.5",
    "1," * 30_000: "a row has more than 20,024 cells",
    "ax;az;gy\n512;1,234;-800\n": "'1,234' could be a fraction or a count of thousands",
    "aX,aY,gY\n" + BARE: "no single column holds accel_z",
    "aX,accX,aZ,gY\n" + rows(STREAM, form="1.5,{}"): "no single column holds accel_x",
    "ax,az,gy,class,activity\n" + rows(STREAM, form="{},idle,idle"): "could hold the label",
    rows(FLAT[:, :9]): "a row has 9 numbers, but the spec's samples have 3 and its windows 12",
    rows([[0, 5, 7, 1], [1, 9, 8, 1]]): "either the first or the last column",
    rows(STREAM, form="1,{}"): "its name says 'circle', but a column without a heading",
    labelled(["cirlce"] * 12): "'cirlce' is not one of the spec's labels; did you mean 'circle'",
    labelled([1, 2, 3] * 4): ":4: class 3 is not one of the spec's 3 labels; count them from 0",
    PLAIN.encode("utf-16"): "not UTF-8 text",
    "first,second,third\n" + BARE: "`recordings: {columns: [accel_x, accel_z, gyro_y]}`",
    rows(STREAM, form="{},21.5"): "`recordings: {columns: [time, accel_x, accel_z, gyro_y]}`",
    rows(STREAM, form="wave,{}"): "'wave' in it is not a label",
    "ax,az,gy\n" + rows(STREAM, form="21.5,{}"): "the header has 3 names, but a row has 4 cells",
    "t,ax,az,gy,temp\n" + rows(STREAM, form="{},21.5"): "the header has 5 names, but a row has 4",
    "ax,az,gy,temp\n" + rows(STREAM, form="{},21.5") + "1.5,2.5,21.5\n": ":14: this row has 3",
    "ax,,az,gy\n" + rows(STREAM, form="1.5,{}"): "column 2 has no heading",
    "temp,ax,az,gy\n" + rows(STREAM, form="21.5,{}") + "Total,1,2,3\n": ":14: this row",
    BARE + "gy,az,ax\n" + BARE: "columns in another order",
    "ax_std,az_std,gy_std\n" + BARE: "no single column holds accel_x, accel_z, gyro_y",
    rows(STREAM, "/"): "its numbers are in no known form of row",
    "aX,aZ,gY\n": "it has no rows of numbers",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_refusals_name_their_cause(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


def test_bare_axes_do_not_serve_two_sensors(read, tmp_path):
    spec = make_spec(tmp_path, sensor=SENSOR | {"channels": ["accel_x", "gyro_x", "gyro_y"]})
    with pytest.raises(InputError, match="no single column"):
        read("x,y,z\n" + BARE, spec=spec)


def test_blocks_do_not_show(read, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 64)
    recordings, _ = read(PLAIN)
    assert_takes(recordings, ["circle"] * 3)
    assert recordings[2].source.endswith(":12")
    with pytest.raises(InputError, match="a line is longer than 64"):
        read("1," * 100)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    text=st.sampled_from([text for text in SAME_TAKES.values() if isinstance(text, str)]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 400), st.integers(0, 9), st.text('0.,;"\n\t #-e:x\0\x1c٣', max_size=4)
        ),
        max_size=4,
    ),
)
def test_a_damaged_file_is_read_or_refused(read, text, edits):
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]

    def outcome():
        try:
            recordings, _ = read(text, "circle.txt")
        except InputError as error:
            assert "circle.txt" in str(error)
            return None
        assert all(r.values.shape[1:] == (3,) and np.isfinite(r.values).all() for r in recordings)
        return [(r.label, r.values.tolist()) for r in recordings]

    with patch.object(CellParser, "_regular", return_value=None):
        by_csv_module = outcome()
    assert outcome() == by_csv_module
