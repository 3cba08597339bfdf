"""Saves each window as it arrives, so that nothing is lost however a session ends."""

import os
from dataclasses import dataclass
from pathlib import Path

from tflm_gen.ir.graph import Array
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.own_format import head_text, rows_text
from tflm_gen.recordings.recording import Recording
from tflm_gen.recordings.save import create_file


@dataclass
class Recorder:
    expected: Expected
    label: str
    folder: Path
    is_calibrated: bool = False
    count: int = 0
    """Of windows."""
    takes: int = 0
    path: Path | None = None
    """A new file, made with the first window."""

    def add(self, values: Array, follows_on: bool = False) -> None:
        number = self.takes if follows_on and self.takes else self.takes + 1
        take = Recording(self.label, values, is_calibrated=self.is_calibrated)
        text = rows_text(take, number)
        if not self.path:
            with create_file(self.folder, self.label, ".csv") as file:
                self.path = Path(file.name)
            text = head_text(self.expected, take) + text
        size = self.path.stat().st_size
        try:
            with self.path.open("ab") as file:
                file.write(text.encode())
            self.count, self.takes = self.count + 1, number
        except BaseException:
            # A full disk or Ctrl-C must not leave half a take.
            os.truncate(self.path, size)
            if not size:
                self.path.unlink()
            raise
