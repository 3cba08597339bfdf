"""Whether the console can carry a spec's windows."""

from collections.abc import Iterator

from tflm_gen.commands.collection.board import SerialLink
from tflm_gen.errors import Problem
from tflm_gen.pipeline.pipeline import Pipeline

_BITS_PER_BYTE = 10
_FASTEST_CLOCK = 1.04
"""Of a sensor, against its nominal rate."""
_BAUD_RATES = (230_400, 460_800, 921_600, 2_000_000)


def bandwidth_problems(pipeline: Pipeline, connection: SerialLink) -> Iterator[Problem]:
    """Refuses windows that the console's baud rate cannot carry. USB is no faster, since ESP-IDF
    writes each line to the UART too."""
    needed = _baud_needed(pipeline, connection.command)
    if pipeline.takes_uart_pins or needed <= connection.baud:
        return
    cause = f"these windows need {needed:,.0f} baud, and the console has {connection.baud:,}"
    cure = "use a lower rate or fewer channels"
    if baud := next((rate for rate in _BAUD_RATES if rate >= needed), None):
        setting = pipeline.spec.platform.baud_cure.format(baud=baud)
        cure = f"{setting}, flash again, and pass --baud {baud}"
    if _baud_needed(pipeline, "collect") <= connection.baud:
        trigger = "" if connection.command == "record" else " or `collection.trigger`"
        cure += f"; or take single windows with --button{trigger}"
    yield Problem(cause, cure, ("sensor", "rate_hz"))


def _baud_needed(pipeline: Pipeline, command: str) -> float:
    spec, source = pipeline.spec, pipeline.source
    size, trigger = pipeline.window.takes.longest, spec.capture_trigger
    row_bytes = len("@ \r\n") + 2 * pipeline.sample.nbytes
    head_bytes = len(f"@begin 1000 {pipeline.collection.capture_format}\r\n")
    if command == "record":
        size = spec.window.size
    if command == "collect" or (command == "stream" and (trigger or not spec.window.slides)):
        # The queue holds some of a lone window; the rest must be out when its last sample comes.
        rows = size - source.backlog()
        sent = head_bytes + rows * row_bytes if rows > 0 else 0
        samples = size - (trigger.before if trigger else 0)
    else:
        sent, samples = head_bytes + size * row_bytes + len("@end 1000 01234567\r\n"), size
    return _BITS_PER_BYTE * sent * _FASTEST_CLOCK * source.sensor.rate_hz / samples
