"""Folders, file names, .npz and Edge Impulse exports."""

import json
import re
import tracemalloc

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
from tflm_gen.api import Span, load_recordings
from tflm_gen.errors import InputError
from tflm_gen.recordings import npz
from tflm_gen.recordings.load import Loader

TAKE = rows(TAKES[0])


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("Left-Swipe.CSV", "left swipe"),
        ("idle/half_circle_2.csv", "idle"),
        ("output_circle_person1.txt", "circle"),
        ("circle.json.6600p2qi.csv", "circle"),
        ("2024-03-15 idle (2).log", "idle"),
    ],
)
def test_a_name_gives_the_label(read, name, label):
    (recording,), warnings = read(TAKE, name)
    assert (recording.label, warnings) == (label, "")


def test_doubtful_names(read):
    assert "read as 'circle'" in read(TAKE, "circle_fast.csv")[1]
    with pytest.raises(InputError, match="could mean 'circle' or 'idle'"):
        read(TAKE, "circle_then_idle.csv")
    with pytest.raises(InputError, match="its folder says 'idle', but its name says 'circle'"):
        read(TAKE, "idle/circle_2.csv")
    with pytest.raises(InputError, match="pass --label"):
        read(TAKE, "half_circle.csv")
    assert read(TAKE, "half_circle.csv", label="IDLE")[0][0].label == "idle"


def test_a_folder_with_splits_and_clutter(tmp_path, spec):
    files = {"train/circle/a.csv": TAKE, "test/idle.txt": TAKE, "test/idle.xlsx": "\0"}
    write(
        tmp_path,
        files | {"README.txt": "1,2", "._idle.csv": "\0", "report.json": "{}", "a.png": "\0"},
    )
    (tmp_path / "train" / "loop").symlink_to(tmp_path)
    recordings, warnings = load_with_warnings(spec, tmp_path, tmp_path / "test")
    assert [(r.label, r.split) for r in recordings] == [("idle", "testing"), ("circle", "training")]
    assert re.findall(r"(\w+\.\w+): passed over", warnings) == ["report.json", "idle.xlsx"]
    assert len(load_with_warnings(spec, tmp_path, split="testing")[0]) == 1
    with pytest.raises(InputError, match="no recording is in the validation split"):
        load_recordings(spec, tmp_path, split="validation")


@pytest.mark.parametrize("name", ["idle.xlsx", "more.zip", "idle.npy", "idle.bin", "idle.json"])
def test_a_file_that_may_hold_recordings_is_never_passed_over(tmp_path, name):
    content = json.dumps(TAKES.tolist()) if name.endswith("json") else "\0"
    write(tmp_path, {"data/circle.csv": TAKE, f"data/old/{name}": content})
    with pytest.raises(InputError, match=f"{name}: it is in no known form.*recordings: .ignore"):
        load_recordings(make_spec(tmp_path), tmp_path / "data")
    for pattern in ("old", f"*.{name.partition('.')[2]}", f"old/{name}"):
        spec = make_spec(tmp_path, recordings={"ignore": pattern})
        assert len(load_recordings(spec, tmp_path / "data")) == 1


def test_every_bad_file_is_reported_at_once(tmp_path, spec):
    write(tmp_path, {"circle.csv": TAKE + "1.5,2.5\n", "idle.csv": TAKE, "wave.csv": TAKE})
    with pytest.raises(InputError, match=r"(?s)circle\.csv:5.*wave\.csv"):
        load_recordings(spec, tmp_path)
    with pytest.raises(InputError, match="no such file"):
        load_recordings(spec, tmp_path / "absent")


def test_a_list_of_classes_names_the_numbers(tmp_path, spec):
    table = rows([index, *take.ravel()] for index, take in enumerate(TAKES))
    write(tmp_path, {"all.csv": table, "my_labels.csv": "\ufeffIdle\r\nCircle\r\nLeft Swipe\r\n"})
    assert_takes(load_recordings(spec, tmp_path), ["idle", "circle", "left swipe"])


def test_a_numbered_list_of_classes(tmp_path, spec):
    table = rows([index, *take.ravel()] for index, take in enumerate(TAKES, start=1))
    write(tmp_path, {"all.csv": table, "activity_labels.txt": "1 IDLE\n2 CIRCLE\n3 LEFT_SWIPE\n"})
    assert_takes(load_recordings(spec, tmp_path), ["idle", "circle", "left swipe"])


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"labels.txt": "a\nb\nc"}, "its classes are called a, b, c"),
        ({"labels.txt": "idle\ncircle", "classes.txt": "circle\nidle"}, "lists of classes beside"),
    ],
)
def test_class_numbers_are_not_guessed(tmp_path, spec, lists, message):
    write(tmp_path, {"all.csv": rows([[0, *TAKES[0].ravel()]])} | lists)
    with pytest.raises(InputError, match=message):
        load_recordings(spec, tmp_path)


def test_labels_that_are_numbers_are_not_indices(read, tmp_path):
    spec = make_spec(tmp_path, labels=["2", "1", "3"])
    assert read(rows([[2, *TAKES[0].ravel()]]), "all.csv", spec)[0][0].label == "2"
    with pytest.raises(InputError, match="class 0 is not"):
        read(rows([[0, *TAKES[0].ravel()]]), "all.csv", spec)


ARRAYS = {
    "indices": {"x": TAKES, "y": [0, 1, 2]},
    "names": {"windows": TAKES, "labels": LABELS},
    "bytes, unnamed": {"arr_0": TAKES, "arr_1": np.array(LABELS, "S")},
    "one-hot, flattened": {"X": TAKES.reshape(3, -1), "Y": np.eye(3)},
    "a last axis of one": {"x": TAKES[..., None], "y": [[0.0], [1.0], [2.0]]},
    "channels first": {"x": TAKES.transpose(0, 2, 1), "y": LABELS},
    "class names": {"x": TAKES, "y": [2, 1, 0], "classes": LABELS[::-1]},
    "channel names": {"x": TAKES[..., ::-1], "y": LABELS, "channels": ["gy", "az", "ax"]},
    "more channels": {
        "x": TAKES[..., [0, 0, 1, 2]],
        "y": LABELS,
        "channels": ["temp", "ax", "az", "gy"],
    },
    "Fortran's order": {"x": np.asfortranarray(TAKES), "y": LABELS},
    "a label a sample": {"x": TAKES.reshape(-1, 3), "y": np.repeat([0, 1, 2], 4)},
    "an array a label": dict(zip(LABELS, TAKES, strict=True)),
    "splits": {"x_train": TAKES[:2], "y_train": [0, 1], "x_test": TAKES[2:], "y_test": [2]},
}


@pytest.mark.parametrize("arrays", ARRAYS.values(), ids=ARRAYS)
def test_arrays(tmp_path, spec, arrays):
    np.savez(tmp_path / "all.npz", **arrays)
    recordings = load_recordings(spec, tmp_path / "all.npz")
    assert_takes(recordings, LABELS)
    assert recordings[2].split == ("testing" if "x_test" in arrays else "")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": TAKES[..., :2], "y": [0, 1, 2]}, "its samples are [3, 4, 2]"),
        ({"x": TAKES[:0], "y": []}, "its samples are [0, 4, 3]"),
        ({"x": TAKES, "y": [0, 1]}, "2 labels for 3 takes"),
        ({"x": TAKES, "y": [0, 1, -1]}, "'-1' is not one of the spec's labels"),
        ({"x": TAKES * np.nan, "y": LABELS}, "not a finite number"),
        ({"x": TAKES, "y": np.array(LABELS, object)}, "Python objects"),
        ({"circle": TAKES, "wave": TAKES}, "'wave' is not one of the spec's labels"),
        ({"x": TAKES, "y": LABELS, "extra": TAKES}, "'extra' has the shape of samples too"),
        ({"x": TAKES, "y": LABELS, "channels": list("abc")}, "no single column holds"),
        ({"stuff": TAKES}, "none of its arrays (stuff)"),
    ],
)
def test_bad_arrays(tmp_path, spec, arrays, message):
    np.savez(tmp_path / "all.npz", **arrays)
    with pytest.raises(InputError, match=re.escape(message)):
        load_recordings(spec, tmp_path / "all.npz")


def test_each_take_may_have_its_own_split(tmp_path, spec):
    np.savez(tmp_path / "all.npz", x=TAKES, y=LABELS, split=["test", "train", "train"])
    assert_takes(load_recordings(spec, tmp_path, split="testing"), LABELS[:1], TAKES[:1])


def test_a_large_array_is_read_in_pieces(tmp_path, spec, monkeypatch):
    monkeypatch.setattr(npz, "_PIECE_BYTES", 1 << 14)
    takes = np.tile(TAKES, (400, 100, 1))
    np.savez(tmp_path / "all.npz", x=takes, y=np.arange(len(takes)) % 3)
    loader = Loader(spec, [tmp_path / "all.npz"])
    tracemalloc.start()
    for index, take in enumerate(loader.recordings(loader.files())):
        assert take.label == LABELS[index % 3]
        assert np.array_equal(take.values, np.float32(takes[index]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert index == len(takes) - 1
    assert peak < takes.nbytes / 10


def test_a_file_beyond_the_memory_is_refused(tmp_path, spec, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(npz.StoredArray, "pieces", exhausted)
    np.savez(tmp_path / "idle.npz", x=TAKES)
    with pytest.raises(InputError, match=r"idle\.npz: it does not fit in the memory"):
        load_recordings(spec, tmp_path)


def test_a_truncated_npz(tmp_path, read):
    np.savez(tmp_path / "all.npz", x=TAKES)
    with pytest.raises(InputError, match="damaged"):
        read((tmp_path / "all.npz").read_bytes()[:100], "circle.npz")


def edge_impulse(values):
    sensors = [{"name": name, "units": "N/A"} for name in ("gyrY", "accZ", "accX")]
    payload = {"interval_ms": 10, "sensors": sensors, "values": values[:, ::-1].tolist()}
    return json.dumps({"protected": {"ver": "v1"}, "payload": payload})


def test_an_export_is_labelled_by_its_index(tmp_path, spec):
    parts = [{"label": "circle", "startIndex": 1, "endIndex": 2}]
    index = [
        {"path": "circle.a.json", "category": "testing", "label": {"label": "idle"}},
        {"path": "mixed.b.json", "label": {"type": "multi-label", "labels": parts}},
    ]
    names = ["circle.a.json", "left swipe.c.json", "mixed.b.json"]
    write(tmp_path, dict(zip(names, map(edge_impulse, TAKES), strict=True)))
    write(tmp_path, {"info.labels": json.dumps({"version": 1, "files": index})})
    recordings = load_recordings(spec, tmp_path)
    assert_takes(recordings, ["idle", "left swipe", ""])
    assert recordings[0].split == "testing"
    assert recordings[2].spans == (Span("circle", 1, 3),)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (edge_impulse(TAKES[0])[:-20], "circle.json", "not as Edge Impulse writes it"),
        ("[" * 100_000, "circle.json", "not as Edge Impulse writes it"),
        (edge_impulse(TAKES[0, :, :2]), "circle.json", "2 values for 3 sensors"),
        ("", "circle.cbor", "export from Edge Impulse as JSON"),
    ],
    ids=["truncated", "nested", "narrow", "cbor"],
)
def test_bad_exports(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)
