"""Samples that come over the console, or from the application."""

import numpy as np
import pytest

from tests.firmware.boards import board


def replay(text, *steps, seconds=3):
    script = (1, f"send {board('relay').file(text.encode())}")
    ending = [(seconds - 0.2, "type"), (seconds - 0.1, "type stats")]
    return board("relay").run(seconds, (0, "network up"), *steps, script, *ending)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\r", "\r\r\n", " \r\n\r"])
def test_rows_are_read_as_people_write_them(end):
    rows = ["1,2,3", " +1.5 ;\t-.5; 2. ", "1E3, 2e-2, 0,", "", "4 5 7\b6"]
    run = replay(end.join(rows) + end)
    assert [piece.tolist() for piece in run.pieces] == [
        np.float32([[1, 2, 3], [1.5, -0.5, 2], [1000, 0.02, 0]]).tolist(),
        [[4, 5, 6]],
    ]
    assert (run.warnings, run.stats["gaps"]) == ([], 0)


@pytest.mark.parametrize(
    "row",
    [
        *("1,2", "1,2,3,4", "1,5;2,5;3,5", "a,b,c", "1,nan,3", "-,-,-", "1,2\0,3"),
        *("1,2,1e39", "1,2,3e", "1,2," + "3" * 60, "1,2,1e999999999999"),
    ],
)
def test_a_bad_row_is_a_counted_gap(row):
    run = replay(f"1,0,0\n{row}\n2,0,0\n")
    assert [piece[:, 0].tolist() for piece in run.pieces] == [[1], [2]]
    assert run.stats["lost_samples"] == 1
    assert run.warnings == ["line skipped: expected 3 numbers, or a command such as help"]


def test_numbers_come_out_as_python_reads_them():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 3)) * 10.0 ** random.integers(-30, 30, (300, 3))
    words = [[f"{a:.6g}", f"{b:.17g}", f"{c:.18e}"] for a, b, c in values]
    run = replay("".join(",".join(row) + "\n" for row in words), seconds=4)
    assert np.array_equal(run.pieces[0], np.array(words, float).astype(np.float32))


def test_a_flood_over_usb_loses_rows_but_never_splices_two():
    run = replay("".join(f"{n},{n},{n}\n" for n in range(10_000, 30_000)), (0, "usb"))
    for piece in run.pieces:
        assert np.array_equal(piece.T, [piece[0, 0] + np.arange(len(piece))] * 3)
    assert run.stats["gaps"] >= len(run.pieces) - 1 > 0


@pytest.mark.parametrize(
    ("between", "events"),
    [([""], 2), (["0,0"], 1), (["collect", *["1,0,0"] * 6, "infer"], 2)],
    ids=["the end of a take", "a lost row", "collection"],
)
def test_only_a_long_break_ends_a_held_gesture(between, events):
    lines = [*["0,0,1"] * 6, *between, *["0,0,1"] * 6]
    steps = [(1 + index / 10, f"type {line}") for index, line in enumerate(lines)]
    assert board("takes").run(4, *steps).gestures == ["off"] * events


def test_takes_that_are_too_short_for_a_window_are_named_once():
    script = board("takes").file(b"0,0,1\n\n" * 5)
    (warning,) = board("takes").run(2, (1, f"send {script}")).warnings
    assert warning == "an empty line ended a take after 1 of the 2 rows that a window needs"


@pytest.mark.parametrize("end", ["\n", "\r", "\n\r", "\r\r\n"])
def test_a_line_end_may_arrive_in_pieces(end):
    pieces = enumerate(f"0,0,1{end}" * 2)
    steps = [(1 + n / 20, f"send {board('takes').file(c.encode())}") for n, c in pieces]
    assert [len(piece) for piece in board("takes").run(3, *steps).pieces] == [2]


def test_no_window_spans_a_silence():
    run = board("relay").run(5, (1, "type 1,0,0"), (1.5, "type 2,0,0"), (3, "type 3,0,0"))
    assert [len(piece) for piece in run.pieces] == [2, 1]


def test_an_application_pushes_samples_and_is_called_back():
    run = board("pushed").run(1, (0.5, "type stats"))
    assert [len(piece) for piece in run.pieces] == [5, 3, 2]
    assert run.pieces[0][0].tolist() == [0, 0, 16384]
    assert run.stats["lost_samples"] == 1
    assert [text for _, text in run.notes("callback")] == [f"{x} 1" for x in run.gestures] != []


def test_samples_pushed_during_the_self_test_give_no_late_gesture():
    run = board("pushed").run(3, (0, "self_test_ms 2000"), (2.5, "type stats"))
    assert (run.gestures, run.stats["samples"], run.stats["gaps"]) == ([], 0, 0)


def shown(start, seconds, row):
    return [(start + index / 10, f"type {row}") for index in range(round(seconds * 10))]


REST, AWKWARD, OFF = "1,0,0", "0,1,0", "0,0,1"


@pytest.mark.parametrize("test_ms", [0, 300, 15_000])
def test_a_self_test_keeps_a_held_gesture_and_blames_no_one(test_ms):
    steps = [(0.5, f"self_test_ms {test_ms}"), *shown(1, 22, OFF), (5.05, "type selftest")]
    run = board("rules").run(24, *steps)
    assert (run.gestures, run.warnings) == (["off"], [])


def test_a_self_test_keeps_the_cooldown_and_the_wake_state():
    scene = [*shown(1, 0.5, OFF), *shown(1.5, 1, REST), *shown(2.5, 3, AWKWARD)]
    run = board("rules").run(6, (0.5, "self_test_ms 300"), *scene, (1.75, "type selftest"))
    assert run.gestures == ["off", 'say "%s" é']
    assert run.events[1]["time_ms"] == pytest.approx(4000, abs=50)


def test_the_time_of_a_self_test_counts_and_what_came_during_it_gives_no_late_gesture():
    scene = [*shown(1, 0.5, OFF), *shown(1.5, 3.5, REST), *shown(5, 12, AWKWARD)]
    run = board("rules").run(18, (0.5, "self_test_ms 10000"), *scene, (4.95, "type selftest"))
    assert run.gestures == ["off"]
