"""One session of recording one label, with a live count."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tflm_gen.commands.collection.bandwidth import bandwidth_problems
from tflm_gen.commands.collection.board import BoardWarning, SerialLink, listen
from tflm_gen.commands.collection.recorder import Recorder
from tflm_gen.errors import CheckFailed, Problem, refuse
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.console import Captured, Dropped
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.load import known_label
from tflm_gen.recordings.recording import BACKGROUND

_STATES = {
    "idle": "press the board's button for each take",
    "armed": "make the gesture",
    "streaming": "recording; Ctrl-C ends",
    "recording": "recording every sample; Ctrl-C ends",
    "inference": "waiting for the board",
    "booting": "the board restarted; waiting for it",
    "unplugged": "the board is unplugged; waiting for it",
}


def collect(
    spec: Spec, connection: SerialLink, label: str, folder: Path, count: int | None
) -> None:
    """Records until there are `count` windows, or until Ctrl-C."""
    expected = expected_by(spec)
    label = known_label(label, expected)
    # Where takes are marked, nothing between them can raise an event.
    if label == BACKGROUND and connection.command == "stream" and not spec.window.is_marked:
        connection = replace(connection, command="record")
    refuse(map(spec.origin.locate, _problems(spec, connection)))
    recorder = Recorder(expected, label, folder, bool(spec.calibration))
    # A folder that cannot be made should fail before the user has made a gesture.
    folder.mkdir(parents=True, exist_ok=True)
    console = Console(soft_wrap=True)
    dropped, state = 0, _STATES["inference"]
    warned: set[str] = set()

    def status() -> Text:
        saved = f"{recorder.count} of {count}" if count else recorder.count
        return Text(f"{recorder.label}: {saved} saved, {dropped} dropped ({state})")

    try:
        with (
            suppress(KeyboardInterrupt),
            closing(listen(spec, connection)) as messages,
            Live(console=console, get_renderable=status, transient=True),
        ):
            for message in messages:
                before = status()
                if isinstance(message, Captured):
                    recorder.add(message.values, message.follows_on)
                elif isinstance(message, Dropped):
                    dropped += 1
                    console.print(Text(f"Dropped a window: {message.reason}"))
                elif isinstance(message, BoardWarning):
                    if message.text not in warned:
                        console.print(Text(f"The board warns: {message.text}"))
                    warned.add(message.text)
                else:
                    state = _STATES[message.name]
                if not console.is_terminal and status() != before:
                    console.print(status())
                if recorder.count == count:
                    break
    finally:
        if recorder.count:
            console.print(Text(f"Saved {recorder.count} to {recorder.path}; dropped {dropped}"))
    if recorder.count < (count or 1):
        raise CheckFailed(f"stopped with {recorder.count} windows saved and {dropped} dropped")


def _problems(spec: Spec, connection: SerialLink) -> Iterator[Problem]:
    if not (spec.sensor and (pipeline := Pipeline(spec)).source.can_collect):
        yield Problem("its firmware has no collection mode", "record on a PC", ("sensor", "type"))
        return
    if connection.waits_for_button and pipeline.collection.button is None:
        cure = "give its GPIO here and flash again, or leave out --button"
        yield Problem("the firmware has no button", cure, ("button",))
    yield from bandwidth_problems(pipeline, connection)
