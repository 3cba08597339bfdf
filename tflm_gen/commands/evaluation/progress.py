"""Scores files one at a time, under a progress bar."""

from collections.abc import Iterator
from functools import partial

from rich.console import Console
from rich.progress import Progress

from tflm_gen.commands.evaluation.scoring import ScoredSet, score
from tflm_gen.recordings.load import Loader
from tflm_gen.recordings.recording import Recording
from tflm_gen.verify.recognizer import Recognizer


def score_files(recognizer: Recognizer, loader: Loader, keeps_signals: bool = False) -> ScoredSet:
    """Scores each file, with progress bars on standard error if that is a terminal."""
    console = Console(stderr=True)
    files = loader.files()
    total = sum(file.path.stat().st_size for file in files)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        reading = progress.add_task("Reading", total=total)
        scoring = progress.add_task("Scoring", total=None)

        def recordings() -> Iterator[Recording]:
            splits = set()
            for recording in loader.recordings(files, lambda size: progress.advance(reading, size)):
                # The files not yet read are taken to hold as many samples a byte.
                share_read = max(1, progress.tasks[reading].completed) / total
                progress.update(scoring, total=loader.samples_read / share_read)
                splits.add(recording.split)
                yield recording
            if {"training", "testing"} <= splits:
                cause = "the training split is scored too"
                loader.notes.add(loader.paths[0], cause, "pass `--split testing` to leave it out")

        advance = partial(progress.advance, scoring)
        return score(recognizer, recordings(), loader.notes, advance, keeps_signals)
