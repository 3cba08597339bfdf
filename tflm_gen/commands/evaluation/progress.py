"""Scores files one at a time, under a progress bar."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from tflm_gen.commands.evaluation.scoring import ScoredSet, score
from tflm_gen.recordings.files import DataFile
from tflm_gen.recordings.load import Loader
from tflm_gen.recordings.recording import Recording
from tflm_gen.verify.recognizer import Recognizer


def score_files(recognizer: Recognizer, loader: Loader, keeps_signals: bool = False) -> ScoredSet:
    """Scores each file, with progress bars on standard error if that is a terminal."""
    files = loader.files()
    if not sys.stderr.isatty():
        return score(recognizer, _read(loader, files), loader.notes, keeps_signals=keeps_signals)
    from rich.console import Console
    from rich.progress import Progress

    total = sum(file.path.stat().st_size for file in files)
    with Progress(console=Console(stderr=True), transient=True) as progress:
        reading = progress.add_task("Reading", total=total)
        scoring = progress.add_task("Scoring", total=None)

        def advance(samples: int) -> None:
            # The files not yet read are taken to hold as many samples a byte.
            share_read = max(1, progress.tasks[reading].completed) / total
            progress.update(scoring, advance=samples, total=loader.samples_read / share_read)

        recordings = _read(loader, files, partial(progress.advance, reading))
        return score(recognizer, recordings, loader.notes, advance, keeps_signals)


def _read(
    loader: Loader, files: list[DataFile], advance: Callable[[int], None] = lambda _: None
) -> Iterator[Recording]:
    splits = set()
    for recording in loader.recordings(files, advance):
        splits.add(recording.split)
        yield recording
    if {"training", "testing"} <= splits:
        cause = "the training split is scored too"
        loader.notes.add(loader.paths[0], cause, "pass `--split testing` to leave it out")
