"""Streams whose every window has a known score, for a model that passes its samples on."""

import json

import numpy as np
from click.testing import CliRunner

from tests.support.graphs import Net
from tests.support.recordings import LABELS, write_spec
from tflm_gen.api import Recording, Span, load_spec, save_recordings
from tflm_gen.commands.main import program
from tflm_gen.frontend.writer import write_model

SENSOR = {"type": "custom", "rate_hz": 10, "channels": ["a", "b", "c"]}


def run(*arguments):
    return CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def write_transparent_spec(folder, decision=(), **keys):
    """Each sample is a window, and the logarithms of its probabilities."""
    net = Net((1, 1, 3))
    model = net.finish(net.softmax(net.reduce("MEAN", net.input, (1,))))
    (folder / "model.tflite").write_bytes(write_model(model))
    decision = {"background": ["idle"], "min_confidence": 0.5} | dict(decision)
    return write_spec(
        folder, sensor=SENSOR, window={"size": 1, "hop": 1}, decision=decision, **keys
    )


def scored_as(label, confidence, count):
    row = np.full(3, (1 - confidence) / 2)
    row[label] = confidence
    return np.tile(np.log(row), (count, 1))


def stream(bursts, pause=30, **fields):
    """A burst is its true label or None, the one that it looks like, how much and how long."""
    parts, spans = [scored_as(2, 0.9, pause)], []
    for truth, label, confidence, count in bursts:
        start = sum(map(len, parts))
        spans += [] if truth is None else [Span(LABELS[truth], start, start + count)]
        parts += [scored_as(label, confidence, count), scored_as(2, 0.9, pause)]
    return Recording("" if spans else "background", np.vstack(parts), spans=tuple(spans), **fields)


def saved(spec, *recordings, folder="data"):
    save_recordings(load_spec(spec), recordings, spec.parent / folder)
    return spec.parent / folder
