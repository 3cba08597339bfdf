"""What marks the start and end of a take: a button, the application, or empty lines."""

from collections.abc import Iterator

from tflm_gen.errors import Problem
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.device import Connection, Device, button_connection
from tflm_gen.pipeline.sensors.source import Source
from tflm_gen.pipeline.spec import Spec


class Marks(Device):
    name = "marks"

    def __init__(self, spec: Spec, source: Source) -> None:
        super().__init__(spec, spec)
        self.source = source

    @property
    def is_used(self) -> bool:
        return self.spec.window.is_marked

    @property
    def is_by_application(self) -> bool:
        return not self.spec.window.button and self.source.name != "serial"

    @property
    def sources(self) -> tuple[str, ...]:
        return "tg_marks.c.j2", *["include/tg_takes.h"] * self.is_by_application

    @property
    def button(self) -> int | None:
        button, preset = self.spec.window.button, self.spec.preset
        if not button:
            return None
        return preset.button if preset and button.pin is None else button.pin

    @property
    def ends_on_release(self) -> bool:
        return not (self.spec.window.count or self.spec.window.quiet)

    def connections(self) -> Iterator[Connection]:
        if (button := self.spec.window.button) and (pin := self.button) is not None:
            key = ("board",) if button.pin is None else ("window", "button", "pin")
            yield button_connection(self.spec, "take button", pin, key)

    def problems(self) -> Iterator[Problem]:
        key = ("window", "button")
        if self.spec.window.button and self.button is None:
            yield Problem("the button's pin is not known", "write {pin: N} with its GPIO", key)
        if self.spec.window.button and self.source.sample.kind != "channel":
            yield Problem("a button is for a sensor's channels", "use `hop` instead", key)
        elif self.spec.window.button and self.source.name == "serial":
            cure = "remove `button`; with `fit`, an empty line ends each take"
            yield Problem("the rows of a `serial` sensor keep no time with a button", cure, key)

    def constants(self) -> Iterator[Constant]:
        yield Constant("TAKE_BUTTON_PIN", self.button or 0, "active low")
