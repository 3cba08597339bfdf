"""Puts rendered files where a compiler can read them, for as long as it needs to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tflm_gen.project.render.files import Files


@contextmanager
def scratch_folder(files: Files) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        for path, file in files.items():
            Path(name, path).parent.mkdir(parents=True, exist_ok=True)
            Path(name, path).write_text(file.text, encoding="utf-8")
        yield Path(name)
