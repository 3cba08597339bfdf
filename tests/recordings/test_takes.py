"""Takes of any length, and labels in a file of their own."""

import re

import numpy as np
import pytest

from tests.support.recordings import (
    LABELS,
    TAKES,
    assert_takes,
    load_with_warnings,
    make_spec,
    rows,
    write,
)
from tflm_gen.errors import InputError

LENGTHS = [12, 20, 5]
LONG = (np.random.default_rng(3).uniform(-1, 1, (3, 20, 3)) * [1, 1, 900]).round(3)
UNEVEN = [take[:length] for take, length in zip(LONG, LENGTHS, strict=True)]
JOINED, NUMBERS = np.vstack(UNEVEN), np.repeat([0, 1, 2], LENGTHS)
CHANNELS = ["accel_x", "accel_z", "gyro_y"]
CIRCLES = ["circle"] * 3
FIT = {"size": 4, "fit": "resample"}
STEPS = [f"{channel}_{step}" for step in range(20) for channel in CHANNELS]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return make_spec(tmp_path_factory.mktemp("fitted"), window=FIT)


def numbered(heading, cells=NUMBERS):
    return rows([[heading, *CHANNELS], *([n, *x] for n, x in zip(cells, JOINED, strict=True))])


def flat(takes, before=((),) * 3, after=((),) * 3):
    return rows([*a, *x.ravel(), *b] for a, x, b in zip(before, takes, after, strict=True))


@pytest.mark.parametrize("heading", ["rep", "run", "instance", "Rep No", "take_num"])
def test_a_column_numbers_takes(read, fitted, heading):
    assert_takes(read(numbered(heading), spec=fitted)[0], CIRCLES, UNEVEN)


@pytest.mark.parametrize("cells", [NUMBERS, np.repeat(["p", "q", "r"], LENGTHS)])
def test_an_unknown_column_is_settled_by_the_spec(read, fitted, tmp_path, cells):
    text = numbered("versuch", cells)
    with pytest.raises(InputError, match=re.escape("[take, accel_x, accel_z, gyro_y]")):
        read(text, spec=fitted)
    for role, takes in (("take", UNEVEN), ("skip", [JOINED])):
        spec = make_spec(tmp_path, window=FIT, recordings={"columns": [role, *CHANNELS]})
        assert_takes(read(text, spec=spec)[0], CIRCLES[: len(takes)], takes)


def test_columns_that_number_no_takes(read, fitted):
    assert_takes(read(numbered("rep"))[0], ["circle"], [JOINED])
    assert_takes(read(numbered("battery"), spec=fitted)[0], ["circle"], [JOINED])
    assert_takes(read(numbered("noise", np.arange(37) % 3), spec=fitted)[0], ["circle"], [JOINED])


def test_a_wide_table_with_empty_cells_has_a_sample_a_row(read, fitted):
    table = [[*x, *[0.5] * (27 - index % 4)] for index, x in enumerate(JOINED)]
    header = [*CHANNELS, *(f"extra{index}" for index in range(27))]
    text = rows([header, *(row + [""] * (30 - len(row)) for row in table[:1] * 3)])
    text += rows(row + ["nan"] * (30 - len(row)) for row in table[1:4])
    assert_takes(read(text, spec=fitted)[0], ["circle"], [JOINED[[0, 0, 0, 1, 2, 3]]])


NAMED = [[label] for label in LABELS]
BLANKS = [[""] * (60 - 3 * length) for length in LENGTHS]
FLAT = {
    "even": (flat(LONG), CIRCLES, LONG),
    "class numbers": (flat(LONG, after=[[0], [1], [2]]), LABELS, LONG),
    "a header by channel": (
        rows([sorted(STEPS, key=lambda x: x[:7])]) + flat(LONG.swapaxes(1, 2)),
        CIRCLES,
        LONG,
    ),
    "uneven": (flat(UNEVEN), CIRCLES, UNEVEN),
    "labels first": (flat(UNEVEN, NAMED), LABELS, UNEVEN),
    "classes last": (flat(UNEVEN, after=[[0], [1], [2]]), LABELS, UNEVEN),
    "pandas": (rows([range(60)]) + flat(UNEVEN, after=BLANKS), CIRCLES, UNEVEN),
    "padding before labels": (
        rows([[*STEPS, "label"]])
        + flat(UNEVEN, after=[a + b for a, b in zip(BLANKS, NAMED, strict=True)]),
        LABELS,
        UNEVEN,
    ),
}


@pytest.mark.parametrize(("text", "labels", "takes"), FLAT.values(), ids=FLAT)
def test_flattened_takes(read, fitted, text, labels, takes):
    assert_takes(read(text, "all.csv", fitted, label="circle")[0], labels, takes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (flat(UNEVEN, after=[[0.5], [], []]), "no whole number of samples"),
        (rows([sorted(STEPS)]) + flat(UNEVEN), "not just one sample after another"),
        (flat(LONG, [[7, 8, 9]] * 3), "not all of them seem to be"),
        (rows(np.hstack([JOINED, JOINED])), "a row has 6 numbers"),
    ],
    ids=["a stray cell", "another order", "three counts first", "six channels"],
)
def test_unclear_flattened_takes(read, fitted, text, message):
    with pytest.raises(InputError, match=message):
        read(text, spec=fitted)


def padded(side, fill=0.0):
    pads = [((0, 20 - length)[::side], (0, 0)) for length in LENGTHS]
    return [np.pad(x, pad, constant_values=fill) for x, pad in zip(UNEVEN, pads, strict=True)]


ARRAYS = {
    "take": ({"x": JOINED, "take": NUMBERS}, UNEVEN),
    "rep": ({"x": JOINED, "rep": NUMBERS}, UNEVEN),
    "end to end": ({"x": JOINED, "lengths": LENGTHS}, UNEVEN),
    "padded": ({"x": padded(1), "lengths": LENGTHS}, UNEVEN),
    "padded first": ({"x": padded(-1), "seq_len": LENGTHS}, UNEVEN),
    "padded with NaN": ({"x": padded(1, np.nan), "lens": LENGTHS}, UNEVEN),
    "a length that is a setting": ({"x": LONG, "length": 4}, LONG),
    "flattened": ({"x": LONG.reshape(3, -1)}, LONG),
    "channels first": ({"x": LONG.swapaxes(1, 2)}, LONG),
}


@pytest.mark.parametrize(("arrays", "takes"), ARRAYS.values(), ids=ARRAYS)
def test_arrays_of_takes(tmp_path, fitted, arrays, takes):
    np.savez(tmp_path / "all.npz", y=LABELS, **arrays)
    assert_takes(load_with_warnings(fitted, tmp_path / "all.npz")[0], LABELS, takes)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": JOINED, "versuch": NUMBERS}, "'versuch' changes within a take"),
        ({"x": LONG, "lengths": LENGTHS}, "is not padded"),
        ({"x": LONG, "lengths": [1, 2]}, "does not give the lengths"),
    ],
)
def test_unclear_arrays(tmp_path, fitted, arrays, message):
    np.savez(tmp_path / "circle.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_with_warnings(fitted, tmp_path / "circle.npz")


WINDOWS, SAMPLES = rows(TAKES.reshape(3, -1)), TAKES.reshape(-1, 3)
PAIRS = {
    "pandas' header": (rows([range(12)]) + WINDOWS, "0\n0\n1\n2\n"),
    "pandas' header over names": (WINDOWS, "0\n" + rows(NAMED)),
    "pandas' index": (WINDOWS, ",0\n7,0\n2,1\n5,2\n"),
    "an index of names": (WINDOWS, "id,label\n1,circle\n2,left swipe\n3,idle\n"),
    "one-hot": (WINDOWS, rows(np.eye(3), " ")),
    "one-hot by name": (
        WINDOWS,
        "circle,idle,left swipe\n" + rows(np.eye(3, dtype=bool)[[0, 2, 1]]),
    ),
    "one-hot by number": (WINDOWS, "0,1,2\n" + rows(np.eye(3, dtype=int))),
    "a column of remarks": (WINDOWS, "label,remark\n0,slow\n1,\n2,fast\n"),
    "exponents": (WINDOWS, "0E+00\n1E+00\n2.00e0\n"),
    "one a sample": (rows(SAMPLES), rows(np.repeat([[0], [1], [2]], 4, axis=0))),
    "newest first": (
        rows([["time (ms)", *CHANNELS], *[[10 * i, *x] for i, x in enumerate(SAMPLES)][::-1]]),
        rows(np.repeat([[2], [1], [0]], 4, axis=0)),
    ),
}


@pytest.mark.parametrize(("x", "y"), PAIRS.values(), ids=PAIRS)
def test_label_files(tmp_path, spec, x, y):
    write(tmp_path, {"X_train.csv": x, "y_train.csv": y})
    assert_takes(load_with_warnings(spec, tmp_path)[0], LABELS)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (WINDOWS, "0\n0\n1\n2\n", "may be a label or pandas' header"),
        (WINDOWS, "0\n1.0e+01\n2\n", "class 10 is not one"),
        (WINDOWS, "circle\ncircel\nidle\n", "y_train.csv:2: 'circel' is not one"),
        (WINDOWS, rows(np.full((3, 3), 0.3)), "nor one-hot"),
        (rows(SAMPLES), "0\n1\n2\n", "one unbroken take of 12 samples"),
    ],
    ids=["a spare line", "ten", "a misspelling", "shares", "no breaks"],
)
def test_unclear_label_files(tmp_path, spec, x, y, message):
    write(tmp_path, {"X_train.csv": x, "y_train.csv": y})
    with pytest.raises(InputError, match=message):
        load_with_warnings(spec, tmp_path)
